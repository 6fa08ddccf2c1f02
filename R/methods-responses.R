# Results for each of a fit's responses. Those that have a noise of their own are met here, as fits
# of one response, so that no method need know of them.

# The numbers of the responses, with their names if there are several.
responses <- function(fit) {
  count <- length(fit$model$best)
  if (count <= 1) {
    return(1L)
  }
  names <- colnames(fit$frame$columns[[fit$blueprints$mean$response]]) %||% character(count)
  stats::setNames(seq_len(count), ifelse(nzchar(names), names, paste0("Y", seq_len(count))))
}

# A fit for each noise: itself, or one for each response.
noise_fits <- function(fit) {
  if (is.null(fit[["each"]])) {
    return(list(with_memo(fit)))
  }
  fit$memo <- NULL
  lapply(responses(fit), function(r) with_memo(one_response(fit, r)))
}

# For each response, the `fit` that has it, its number `r` there, and any `name`.
response_parts <- function(fit) {
  fits <- noise_fits(fit)
  all <- responses(fit)
  shared <- length(fits) == 1
  lapply(all, function(k) {
    list(fit = fits[[if (shared) 1 else k]], r = if (shared) k else 1L, name = names(all)[k])
  })
}

# A function of each such `fit` and `r`: by itself if there is one, else in a named list.
list_responses <- function(fit, fun) {
  results <- lapply(response_parts(fit), function(part) fun(part$fit, part$r))
  if (length(results) == 1) results[[1]] else results
}

# The same for vectors, which become the columns of a matrix.
bind_responses <- function(fit, fun) {
  results <- list_responses(fit, fun)
  if (is.list(results)) do.call(cbind, results) else results
}

# The same for numbers, which become a vector.
response_numbers <- function(fit, fun) unlist(list_responses(fit, function(...) unname(fun(...))))

# Such a result of tables as one table, with a `column` that names any several responses.
stack_responses <- function(table, column = "response") {
  if (!is.data.frame(table)) {
    labels <- rep(names(table), vapply(table, nrow, 0L))
    table <- do.call(rbind, unname(table))
    table[[column]] <- labels
    table <- table[union(column, names(table))]
  }
  row.names(table) <- NULL
  table
}

# An opened fit, which must have one response.
open_single <- function(fit, what) {
  fit <- open_fit(fit)
  check_one_response(fit, what)
  fit
}

check_one_response <- function(fit, what) {
  if (length(fit$model$best) > 1) {
    fail("responses", "{what} needs a single response.", i = "Fit each response by itself.")
  }
}
