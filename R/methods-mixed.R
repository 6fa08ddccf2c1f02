#' @importFrom nlme fixef
#' @export
nlme::fixef

#' @importFrom nlme ranef
#' @export
nlme::ranef

#' @importFrom nlme VarCorr
#' @export
nlme::VarCorr

#' Fixed effects, random effects and variances
#'
#' These functions return results in the same form as lme4 does. `tidy(effects = )` gives the same
#' numbers in one table with intervals, and `autoplot(fit, "coefficients")` draws the random
#' effects. [basisreg-mixed] describes the methods.
#'
#' @param object,x (`basisreg`) A fit.
#' @param condVar (flag) Whether to attach the covariance of each level's effects, as `postVar`.
#' @param sigma (number) Not used. It is an argument of nlme's generic.
#' @param ... Must be empty.
#' @return
#' * `fixef()` returns the parametric effects, as [summary()] shows them.
#' * `ranef()` returns a data frame for each grouping factor, with a row for each level and a column
#'   for each effect. `as.data.frame()` stacks them, with standard errors in `condsd`. Unlike those
#'   of lme4, these standard errors include the uncertainty of the fixed effects.
#' * `VarCorr()` returns the covariance matrix of each random term, with attributes `stddev` and
#'   `correlation`. The residual standard deviation is the attribute `sc` of the list.
#'   `as.data.frame()` gives a row for each variance and correlation.
#'
#' Several responses give a list of these results, or a matrix for `fixef()`.
#' @examples
#' fit <- basisreg(weight ~ Time + Diet + (Time | Chick), ChickWeight)
#' fixef(fit)
#' VarCorr(fit)
#' head(as.data.frame(ranef(fit)))
#' @name basisreg-groups
NULL

# nolint start: object_name_linter.

#' @rdname basisreg-groups
#' @export
fixef.basisreg <- function(object, ...) {
  check_dots(...)
  best <- open_fit(object)$model$best[[1]]
  take_rows(stats::coef(object, centered = TRUE), is_plain_effect(best) & !best$aliased)
}

#' @rdname basisreg-groups
#' @export
ranef.basisreg <- function(object, condVar = TRUE, ...) {
  check_dots(...)
  local_progress("Finding effects")
  check_flag(condVar)
  list_responses(open_fit(object), function(fit, r) {
    terms <- random_effect_terms(fit)
    posterior <- if (condVar) widened_posterior(fit$model, r)
    groups <- lapply(split(terms, factor(names(terms), unique(names(terms)))), function(own) {
      table <- as.data.frame(do.call(cbind, lapply(own, level_effects, fit$model$best[[r]])))
      covariances <- if (condVar) lapply(unname(own), level_covariances, posterior)
      structure(table, postVar = if (length(covariances) == 1) covariances[[1]] else covariances)
    })
    structure(groups, class = c("basisreg_ranef", "ranef.mer"))
  })
}

#' @rdname basisreg-groups
#' @export
VarCorr.basisreg <- function(x, sigma = 1, ...) {
  check_dots(...)
  if (!missing(sigma)) fail("argument", "{.arg sigma} is estimated.", i = "Leave it out.")
  list_responses(open_fit(x), variance_components)
}

# nolint end

# The effects of a random term, in the inputs' units, with a row for each level.
level_effects <- function(term, posterior) {
  own <- matrix(posterior$coefficients[posterior$owner == term$id], term$size)
  effects <- t(reported_effects(term) %*% own)
  dimnames(effects) <- list(term$levels, effect_names(term))
  effects
}

# Their posterior covariances, with a matrix for each level.
level_covariances <- function(term, posterior) {
  map <- reported_effects(term)
  blocks <- level_blocks(posterior, matrix(which(posterior$owner == term$id), term$size))
  array(posterior$sigma^2 * (map %x% map) %*% blocks, c(nrow(map), nrow(map), ncol(blocks)))
}

#' @export
print.basisreg_ranef <- function(x, ...) {
  print(lapply(x, structure, postVar = NULL), ...)
  invisible(x)
}

#' @export
as.data.frame.basisreg_ranef <- function(x, ...) {
  tables <- Map(function(table, group) {
    covariances <- attr(table, "postVar")
    errors <- lapply(if (is.array(covariances)) list(covariances) else covariances, function(own) {
      t(sqrt(apply(own, 3, function(level) diag(as.matrix(level)))))
    })
    long <- data.frame(
      grpvar = group, term = factor(rep(names(table), each = nrow(table)), unique(names(table))),
      grp = factor(row.names(table), row.names(table)[order(table[[1]])]),
      condval = unlist(table, use.names = FALSE)
    )
    long$condsd <- unlist(errors)
    long
  }, x, names(x))
  do.call(rbind, unname(tables))
}

# One response's result of VarCorr().
variance_components <- function(fit, r) {
  terms <- random_effect_terms(fit)
  sigma <- fit$model$best[[r]]$sigma
  matrices <- lapply(terms, function(term) {
    covariance <- sigma^2 * effect_covariance(term, fit$model$lambda[term$id, r])
    dimnames(covariance) <- rep(list(effect_names(term)), 2)
    structure(
      covariance,
      stddev = sqrt(diag(covariance)), correlation = effect_correlation(covariance),
      pairs = correlated_pairs(term)
    )
  })
  scaled <- !has_link(fit) || is.null(searched_variance(fit))
  structure(
    matrices,
    names = make.unique(names(terms)), sc = residual_scale(fit, r), useSc = scaled,
    class = c("basisreg_variances", "VarCorr.merMod")
  )
}

#' @export
as.data.frame.basisreg_variances <- function(x, ...) {
  rows <- Map(function(covariance, group) {
    effects <- rownames(covariance)
    pairs <- attr(covariance, "pairs")
    data.frame(
      grp = group, var1 = c(effects, effects[pairs[, 2]]),
      var2 = c(rep(NA_character_, length(effects)), effects[pairs[, 1]]),
      vcov = c(diag(covariance), covariance[pairs]),
      sdcor = c(attr(covariance, "stddev"), attr(covariance, "correlation")[pairs]),
      row.names = NULL
    )
  }, x, names(x))
  sigma <- attr(x, "sc")
  noise <- data.frame(
    grp = "Residual", var1 = NA_character_, var2 = NA_character_, vcov = sigma^2, sdcor = sigma
  )
  do.call(rbind, c(unname(rows), list(noise[attr(x, "useSc"), ], make.row.names = FALSE)))
}

#' @export
print.basisreg_variances <- function(x, digits = max(3, getOption("digits") - 2), ...) {
  long <- as.data.frame(x)
  own <- long[is.na(long$var2), ]
  table <- data.frame(
    Groups = ifelse(duplicated(own$grp), "", own$grp),
    Name = replace(own$var1, is.na(own$var1), ""),
    Std.Dev. = format(own$sdcor, digits = digits)
  )
  pairs <- long[!is.na(long$var2), ]
  if (nrow(pairs) > 0) {
    table$Corr <- mapply(USE.NAMES = FALSE, function(group, effect) {
      paste(
        sprintf("%6.3f", pairs$sdcor[pairs$grp == group & pairs$var2 %in% effect]), collapse = " "
      )
    }, own$grp, own$var1)
  }
  print(table, row.names = FALSE, right = FALSE)
  invisible(x)
}
