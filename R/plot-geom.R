#' A fitted curve and its band as a ggplot2 layer
#'
#' Fits [basisreg()] to each group in each panel, and draws the curve as [ggplot2::geom_smooth()]
#' does. It understands the same aesthetics, including `weight`. A group that cannot be fitted is
#' skipped with a warning.
#'
#' The model is fitted to `x` and `y` after the scales have transformed them, so it sees logs on a
#' log scale, days for dates and seconds for date-times. A prediction band is for an observation
#' with the median weight of its group.
#'
#' `geom_smooth(method = basisreg, formula = y ~ phi_smooth(x))` also works, and gives a confidence
#' band.
#'
#' @param mapping,data,position,na.rm,show.legend,inherit.aes,se,fullrange,orientation As for
#'   [ggplot2::geom_smooth()].
#' @param ... Fixed aesthetics, such as `colour = "black"` or `lwd = 2`, and `key_glyph`.
#' @param formula (formula) The model, in terms of `x` and `y`.
#' @param interval (string) The type of band.
#' @param level (number) The coverage of the band.
#' @param n (whole number) The number of points on each curve.
#' @param method.args (named list) Further arguments for [basisreg()], such as `lambda`, `family`,
#'   `noise` or `sigma`. A binary `y` can be numeric, logical or a factor.
#' @return A layer. It computes `y`, and also `ymin`, `ymax` and `se` if there is a band.
#' @examples
#' library(ggplot2)
#' ggplot(faithful, aes(eruptions, waiting)) +
#'   geom_point() +
#'   geom_basisreg(interval = "prediction")
#' @export
# nolint start: object_name_linter.
geom_basisreg <- function(mapping = NULL, data = NULL, ..., formula = y ~ phi_smooth(x),
                          interval = c("confidence", "prediction", "none"), level = 0.95, n = 200,
                          method.args = list(), position = "identity", na.rm = FALSE,
                          show.legend = NA, inherit.aes = TRUE, se = TRUE, fullrange = FALSE,
                          orientation = NA) {
  # nolint end
  styles <- c(ggplot2::GeomSmooth$aesthetics(), "lineend", "linejoin", "linemitre")
  given <- ...names()
  aliases <- given[ggplot2::standardise_aes_names(given) %in% styles]
  check_dots(..., .allow = c(aliases, "size", "key_glyph"))
  interval <- check_choice(interval, c("confidence", "prediction", "none"))
  if (!check_flag(se)) interval <- "none"
  if (!identical(orientation, NA)) orientation <- check_choice(orientation, c("x", "y"))
  if (!inherits(formula, "formula") || length(formula) != 3 || !"x" %in% all.vars(formula[[3]])) {
    fail("formula", "{.arg formula} must be in terms of x and y, as {.code y ~ phi_smooth(x)} is.")
  }
  known <- c("lambda", "select", "folds", "noise", "sigma", "family", "skew", "correlation")
  unknown <- setdiff(rlang::names2(method.args), known)
  if (length(unknown) > 0) refuse_arguments(unknown, known)
  model <- list(
    formula = formula, arguments = as.list(method.args), interval = interval,
    level = check_level(level), n = check_count(n %||% NA, "n", 2),
    fullrange = check_flag(fullrange), flipped = identical(orientation, "y")
  )
  naming_groups(ggplot2::layer(
    geom = ggplot2::GeomSmooth, stat = smoothing_stat(), data = data, mapping = mapping,
    position = position, show.legend = show.legend, inherit.aes = inherit.aes,
    params = list(
      model = model, se = interval != "none", na.rm = na.rm,
      orientation = if (model$flipped) "y" else "x", ...
    )
  ))
}

# A layer that keeps the values mapped to `group`, which ggplot2 replaces by numbers.
naming_groups <- function(layer) {
  ggplot2::ggproto(NULL, layer, compute_aesthetics = function(self, data, plot) {
    mapped <- ggplot2::ggproto_parent(layer, self)$compute_aesthetics(data, plot)
    group <- self$computed_mapping$group
    if (!is.null(group) && nrow(mapped) > 0) {
      # A group that is computed after the statistic has no value yet.
      values <- tryCatch(rlang::eval_tidy(group, data), error = function(error) NULL)
      if (is.atomic(values) && length(values) == nrow(mapped)) mapped$group_name <- values
    }
    mapped
  })
}

# The statistic of the layer. It is made on demand, so that it extends the ggplot2 now installed.
smoothing_stat <- function() {
  ggplot2::ggproto("StatBasisreg", ggplot2::Stat,
    required_aes = c("x", "y"), optional_aes = "weight", dropped_aes = "weight",
    compute_layer = function(self, data, params, layout) {
      facets <- layout$layout[intersect(layout$facet$vars(), names(layout$layout))]
      if (length(facets) > 0 && nrow(data) > 0) {
        data$panel_name <- name_values(facets)[match(data$PANEL, layout$layout$PANEL)]
      }
      ggplot2::ggproto_parent(ggplot2::Stat, self)$compute_layer(data, params, layout)
    },
    compute_group = function(data, scales, model) {
      ends <- if (model$fullrange) scales[[if (model$flipped) "y" else "x"]]$dimension()
      flip <- function(data) ggplot2::flip_data(data, model$flipped)
      tryCatch(flip(smooth_group(flip(data), model, ends)), basisreg_error = function(error) {
        caution("group", "Skipped {name_group(data)}.", x = "{conditionMessage(error)}")
        data.frame()
      })
    }
  )
}

# Each row of a table in words, such as "colour = a, shape = b".
name_values <- function(table) {
  do.call(paste, c(unname(Map(paste, names(table), "=", table)), sep = ", "))
}

# A group in words.
name_group <- function(data) {
  own <- data[1, setdiff(names(data), c("x", "y", "PANEL", "group", "panel_name")), drop = FALSE]
  own <- own[!vapply(own, is.numeric, NA) | names(own) == "group_name"]
  names(own)[names(own) == "group_name"] <- "group"
  paste(c(
    if (length(own) > 0) paste("the rows with", name_values(own)) else "the rows",
    if (!is.null(data$panel_name)) paste("in the panel", data$panel_name[[1]])
  ), collapse = " ")
}

# The curve and the band of one group.
smooth_group <- function(data, model, ends) {
  data$x <- as.double(data$x)
  # A discrete scale puts two outcomes at 1 and 2.
  lowest <- if (inherits(data$y, "mapped_discrete") && !is.null(model$arguments$family)) 1 else 0
  data$y <- as.double(data$y) - lowest
  weights <- data[["weight"]]
  if (length(unique(data$x)) < 2) fail("data", "A curve needs at least two values of {.var x}.")
  fit <- do.call(basisreg, c(list(model$formula, data, weights = weights), model$arguments))
  ends <- ends %||% range(data$x[if (is.null(weights)) TRUE else which(weights > 0)])
  x <- seq(ends[[1]], ends[[2]], length.out = model$n)
  grid <- data.frame(x = x, flipped_aes = model$flipped)
  if (model$interval == "none") {
    return(data.frame(grid, y = lowest + unname(stats::predict(fit, grid))))
  }
  band <- stats::predict(
    fit, grid,
    se.fit = TRUE, interval = model$interval, level = model$level,
    weights = typical_weight(spread_weights(fit))
  )
  colnames(band$fit) <- c("y", "ymin", "ymax")
  data.frame(grid, lowest + band$fit, se = band$se.fit, row.names = NULL)
}
