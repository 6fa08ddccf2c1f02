#' The labels of all terms, the plain ones first
#' @param fit (`basisreg`) A fit.
#' @noRd
term_labels <- function(fit) {
  c(labels(fit$blueprints$mean$plain), vapply(fit$model$terms, `[[`, "", "label"))
}

#' Each term's contribution to the mean, centred on the training rows if there is an intercept
#' @param fit (`basisreg`) A fit.
#' @param rows (list or `NULL`) From `mold()`; `NULL` if there are none.
#' @param r (number) The response.
#' @param se (flag) Are standard errors needed?
#' @param wanted (any) The terms, as the user named them; `NULL` for all.
#' @return Matrices `mean` and `se`, and the `constant` that the centring removed.
#' @noRd
predict_terms <- function(fit, rows, r, se, wanted = NULL) {
  labels <- term_labels(fit)
  picked <- if (is.null(wanted)) seq_along(labels) else match_terms(fit, wanted, "terms")
  training <- mold(fit$blueprints$mean, fit$frame)
  mixture <- components(fit$model, r, se)
  curves <- lapply(if (!is.null(rows)) picked, function(k) {
    centred <- lapply(mixture, function(posterior) {
      # Random effects average to zero by their prior.
      if (training$intercept && !has_trait(phi_term(fit, labels[[k]]), "random")) {
        posterior$average <- average_features(posterior, fit$blueprints$mean, k, training, se)
      }
      posterior
    })
    evaluate_blocks(centred, rows, se, function(posterior, rows) {
      centre_features(
        term_features(posterior, fit$blueprints$mean, k, rows, se), posterior, rows, training
      )
    })
  })
  gather <- function(name) {
    matrix(
      as.double(unlist(lapply(curves, `[[`, name))), rows$n %||% 0, length(picked),
      dimnames = list(NULL, labels[picked])
    )
  }
  random <- length(labels(fit$blueprints$mean$plain)) + which(with_trait(fit$model$terms, "random"))
  fixed <- lapply(mixture, without_terms, fit$blueprints$mean, random)
  constant <- if (training$intercept) mean(evaluate_model(fixed, training)$mean) else 0
  list(mean = gather("mean"), se = if (se) gather("se"), constant = constant)
}

#' The features of one term, with all else zero
#' @param posterior (list) A posterior.
#' @param blueprint (list) Its blueprint.
#' @param k (number) The term's place in `term_labels()`.
#' @param rows (list) From `mold()`.
#' @param se (flag) Will variances be needed?
#' @noRd
term_features <- function(posterior, blueprint, k, rows, se) {
  included <- intersect(k - length(labels(blueprint$plain)), seq_along(posterior$terms))
  features <- posterior_features(posterior, rows, se, included = included)
  other <- column_terms(blueprint, posterior) != k
  block <- posterior$block
  features$design[, other[features$shared %||% TRUE]] <- 0
  if (!is.null(block)) features$local[, other[block$index[, ncol(block$index)]]] <- 0
  features$dual <- if (!is.null(features$cross)) posterior$terms[[included]]
  features
}

#' The features of one term's average over the training rows
#' @inheritParams term_features
#' @noRd
average_features <- function(posterior, blueprint, k, rows, se) {
  sums <- map_blocks(rows, feature_count(posterior), function(block) {
    features <- term_features(posterior, blueprint, k, block, se)
    average <- lapply(
      features[intersect(c("design", "kernels", "cross"), names(features))], colSums
    )
    if (!is.null(posterior$block)) average <- list(centre = column_sums(posterior, features))
    prior <- if (!is.null(features$dual)) prior_with_average(features$dual, posterior, block, rows)
    average$prior <- sum(prior)
    average
  })
  lapply(Reduce(function(a, b) Map(`+`, a, b), sums), `/`, rows$n)
}

#' The sum of each coefficient's column, for a posterior with a sparse block
#' @param posterior (list) A posterior.
#' @param features (list) From `term_features()`.
#' @noRd
column_sums <- function(posterior, features) {
  sums <- double(length(posterior$owner))
  sums[features$shared] <- colSums(features$design)
  for (part in level_parts(posterior, features)) {
    index <- part$index[, sort(unique(part$level)), drop = FALSE]
    sums[index[index > 0]] <- t(rowsum(part$local, part$level))[index > 0]
  }
  sums
}

#' The prior covariance of a dual term between some rows and its average over the training rows
#' @param term (list) The term.
#' @param posterior (list) A posterior.
#' @param rows,training (list) From `mold()`.
#' @noRd
prior_with_average <- function(term, posterior, rows, training) {
  rowMeans(term_kernel(term, rows, training)) / posterior$lambda[[term$id]]
}

#' The features of a term less its average
#' @param features (list) From `term_features()`.
#' @param posterior (list) A posterior, with `average` from `average_features()` or `NULL`.
#' @param rows,training (list) From `mold()`.
#' @noRd
centre_features <- function(features, posterior, rows, training) {
  average <- posterior$average
  features$centre <- average$centre
  for (name in setdiff(names(average), c("prior", "centre"))) {
    features[[name]] <- features[[name]] - rep(average[[name]], each = rows$n)
  }
  if (!is.null(average) && !is.null(features$dual)) {
    shared <- prior_with_average(features$dual, posterior, rows, training)
    features$prior <- features$prior + average$prior - 2 * shared
  }
  features
}
