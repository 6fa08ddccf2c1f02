# The computed data of a plot's first layer with some geom, such as "GeomLine".
drawn <- function(plot, geom) {
  layer <- Position(function(layer) inherits(layer$geom, geom), plot$layers)
  ggplot2::layer_data(plot, layer)
}

# All the text on a plot, which is rendered in full.
plot_text <- function(plot) {
  withr::local_pdf(NULL)
  texts <- function(grob) {
    c(as.character(grob[["label"]]), unlist(lapply(c(grob[["grobs"]], grob[["children"]]), texts)))
  }
  unname(texts(ggplot2::ggplotGrob(plot)))
}
