#' Plot a comparison of models
#'
#' Draws each cross-validated score with a bar of one standard error on either side. The models
#' share their rows, so a difference between two is usually known better than their bars suggest.
#'
#' @param object,x (`basisreg_comparison`) From [compare_fits()].
#' @param ... Must be empty.
#' @inherit autoplot.basisreg return
#' @examples
#' autoplot(compare_fits(
#'   line = basisreg(dist ~ speed, cars), local = localreg(dist ~ speed, cars, k = 20),
#'   folds = 5
#' ))
#' @export
autoplot.basisreg_comparison <- function(object, ...) {
  check_dots(...)
  titles <- c(rmse = "RMSE", nlpd = "Negative log\npredictive density", coverage = "Coverage")
  lacking <- setdiff(c("model", names(titles), paste0(names(titles), "_se")), names(object))
  if (length(lacking) > 0 || nrow(object) == 0) {
    fail("plot", "The comparison needs rows, and all the columns that {.fn compare_fits} gave it.")
  }
  models <- make.unique(as.character(object$model))
  scores <- data.frame(
    x = unlist(object[names(titles)], use.names = FALSE), y = factor(models, rev(models)),
    half = unlist(object[paste0(names(titles), "_se")], use.names = FALSE),
    score = factor(rep(unname(titles), each = nrow(object)), titles)
  )
  new_plot() + interval_layers(scores, 2) +
    ggplot2::facet_wrap("score", nrow = 1, scales = "free_x") +
    ggplot2::scale_x_continuous(
      n.breaks = 4, labels = tick_labels, guide = ggplot2::guide_axis(check.overlap = TRUE)
    ) +
    ggplot2::labs(x = "Cross-validated score, with one standard error", y = "Model")
}

#' @rdname autoplot.basisreg_comparison
#' @export
plot.basisreg_comparison <- plot.basisreg
