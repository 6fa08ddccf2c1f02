# The colours of Okabe and Ito, which stay distinct under colour blindness, less their yellow.
plot_colours <- c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")

# An empty plot in the package's style.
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

# Map aesthetics to columns.
map_columns <- function(...) ggplot2::aes(!!!rlang::syms(as.list(c(...))))

# The scale of colours for the levels of a factor. Rows with no level are dark grey.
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

# The dashed line that marks a chosen setting.
chosen_line <- function(data) {
  ggplot2::geom_vline(map_columns(xintercept = "x"), data, linetype = "dashed", colour = "grey30")
}

# Short labels for numbers of any size.
short_numbers <- function(values) vapply(values, format, "", digits = 3, scientific = 4)

# Between these sizes, the ticks of an axis are written out.
written_ticks <- c(1e-5, 1e9)

# Labels for the ticks of an axis: written out, or else with powers of ten.
tick_labels <- function(ticks, alike = TRUE) {
  sizes <- abs(ticks[!is.na(ticks) & ticks != 0])
  # A logarithmic axis has room for fewer digits.
  written <- if (alike) written_ticks else sqrt(written_ticks) * c(0.1, 1)
  if (all(sizes >= written[[1]] & sizes < written[[2]])) {
    # Years take no separator.
    mark <- if (any(sizes >= 1e4)) "," else ""
    show <- function(x, digits) {
      format(x, digits = digits, scientific = FALSE, big.mark = mark, trim = TRUE)
    }
    return(if (alike) show(zapsmall(ticks, 12), 12) else vapply(ticks, show, "", 3))
  }
  as.expression(lapply(ticks, function(tick) {
    if (is.na(tick) || tick == 0) {
      return(0)
    }
    power <- floor(log10(abs(tick)) + 1e-9)
    leading <- signif(tick / 10^power, if (alike) 7 else 3)
    if (leading == 1) bquote(10^.(power)) else bquote(.(leading) %*% 10^.(power))
  }))
}

# A sentence that says how much is shown, or `NULL` if all is.
shown_note <- function(shown, all, what) {
  if (shown < all) paste0("Showing ", big(shown), " of ", big(all), " ", what, ".")
}
