# The colours of Okabe and Ito, which stay distinct under colour blindness, less their yellow.
plot_colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

#' An empty plot in the package's style
#' @param notes (character) Sentences for the caption.
#' @noRd
new_plot <- function(notes = NULL) {
  caption <- if (length(notes) > 0) paste(strwrap(unique(notes), 90), collapse = "\n")
  ggplot2::ggplot() +
    ggplot2::labs(caption = caption) +
    ggplot2::theme_bw() +
    ggplot2::theme(
      panel.grid.minor = ggplot2::element_blank(),
      panel.grid.major = ggplot2::element_line(colour = "grey95"),
      strip.background = ggplot2::element_blank(), strip.placement = "outside", strip.clip = "off",
      panel.spacing.x = ggplot2::unit(0.9, "lines"),
      strip.text = ggplot2::element_text(size = ggplot2::rel(0.9)),
      plot.caption = ggplot2::element_text(hjust = 0, colour = "grey30")
    )
}

#' Map aesthetics to columns
#' @param ... (strings) Column names, named by aesthetic. `NULL` ones are dropped.
#' @noRd
map_columns <- function(...) ggplot2::aes(!!!rlang::syms(as.list(c(...))))

#' The scale of colours for the levels of a factor. Rows with no level are dark grey.
#' @param levels (character) The levels.
#' @param name (string or `NULL`) The title of the legend.
#' @param aesthetics (character) What the scale is for.
#' @noRd
level_scale <- function(levels, name, aesthetics = "colour") {
  count <- length(levels)
  guide <- if (count <= most_levels) ggplot2::guide_legend(order = 1) else "none"
  shared <- list(
    name = name, limits = levels, na.value = "grey20", aesthetics = aesthetics, guide = guide
  )
  if (count <= length(plot_colours)) {
    rlang::exec(ggplot2::scale_colour_manual, values = plot_colours[seq_len(count)], !!!shared)
  } else {
    rlang::exec(ggplot2::scale_colour_viridis_d, end = 0.9, !!!shared)
  }
}

# More levels than this cannot be told apart by colour.
most_levels <- 12

#' The dashed line that marks a chosen setting
#' @param data (data frame) With `x`.
#' @noRd
chosen_line <- function(data) {
  ggplot2::geom_vline(map_columns(xintercept = "x"), data, linetype = "dashed", colour = "grey30")
}

#' Short labels for numbers of any size
#' @param values (double) The numbers.
#' @noRd
short_numbers <- function(values) vapply(values, format, "", digits = 3, scientific = 1)

#' A sentence that says how much is shown, or `NULL` if all is
#' @param shown,all (number) The counts.
#' @param what (string) What is counted.
#' @noRd
shown_note <- function(shown, all, what) {
  if (shown < all) paste0("Showing ", big(shown), " of ", big(all), " ", what, ".")
}
