# The inputs that matter under a sparse prior.

# A panel names at most so many inputs: the likeliest.
shown_inputs <- 20

# Plot the likeliest inputs of some terms, with their effects and the chance that each has one.
plot_inclusion <- function(scene, terms) {
  table <- coefficient_table(scene$fit, 1)
  owner <- scene$fit$model$best[[1]]$owner
  shown <- do.call(rbind, lapply(terms, function(term) {
    own <- table[owner == term$id, , drop = FALSE]
    inclusion <- term$basis$inclusion
    kept <- utils::head(order(-inclusion, -abs(own[, 1] / own[, 2])), shown_inputs)
    data.frame(
      term = term$label, input = rownames(own)[kept], estimate = own[kept, 1],
      half = own[kept, 2] * t_quantile(scene$level, own[kept, "df"]), inclusion = inclusion[kept]
    )
  }))
  shown$input <- factor(shown$input, rev(shown$input))
  count <- sum(vapply(terms, `[[`, 0, "size"))
  new_plot(shown_note(nrow(shown), count, "inputs: the likeliest to matter")) +
    ggplot2::geom_vline(xintercept = 0, colour = "grey60") +
    ggplot2::geom_pointrange(
      ggplot2::aes(
        .data$estimate, .data$input,
        xmin = .data$estimate - .data$half, xmax = .data$estimate + .data$half,
        colour = .data$inclusion
      ),
      shown,
      size = 0.3
    ) +
    ggplot2::facet_wrap("term", scales = "free") +
    ggplot2::scale_colour_viridis_c("Inclusion", limits = 0:1, direction = -1, end = 0.85) +
    ggplot2::labs(x = paste0("Estimate and ", format(100 * scene$level), "% interval"), y = NULL)
}
