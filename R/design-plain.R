# The unpenalised columns, as `lm()` makes them, but with stand-ins for a sparse block's levels.
# They are built here because model.matrix() costs more than the rest of a small model's front end.

# Those columns, with their names and the term that each is `assign`ed to.
plain_matrix <- function(blueprint, frame) {
  check_matrix_size(
    frame$n, length(blueprint$block$shared %||% blueprint$plain_names),
    "Fit in chunks with {.fn basisreg_chunks}."
  )
  keys <- plain_variable_keys(blueprint)
  coding <- attr(blueprint$plain, "factors")
  intercept <- attr(blueprint$plain, "intercept") == 1
  # Without an intercept, the first factor keeps all its levels.
  if (!intercept) coding[match(TRUE, coding > 0 & keys %in% names(blueprint$contrasts))] <- 2L
  products <- if (intercept) list(list())
  names <- if (intercept) list("(Intercept)")
  for (k in seq_len(ncol(coding))) {
    factors <- own <- NULL
    for (i in seq_along(keys)[coding[, k] > 0]) {
      factor <- plain_variable(keys[[i]], frame, blueprint, coding[[i, k]] == 1)
      factors <- c(factors, list(factor))
      labels <- sprintf("%s%s", rownames(coding)[[i]], factor$labels)
      own <- if (is.null(own)) labels else sprintf("%s:%s", own, rep(labels, each = length(own)))
    }
    products <- c(products, list(factors))
    names <- c(names, list(own))
  }
  assign <- rep(seq_along(names) - intercept, lengths(names))
  x <- cpp_plain_matrix(products, frame$n, length(assign))
  attributes(x) <- list(dim = dim(x), dimnames = list(NULL, unlist(names)), assign = assign)
  x
}

# A variable's `values`, the `labels` of their columns, and for a factor the `codes` of their rows.
plain_variable <- function(key, frame, blueprint, contrasted) {
  value <- frame$columns[[key]]
  levels <- blueprint$levels[[key]]
  if (length(dim(value)) > 2 || (NCOL(value) > 1 && key %in% names(blueprint$contrasts))) {
    fail("formula", "The plain terms cannot be built.", i = "Make {.var {key}} a numeric matrix.")
  }
  if (isTRUE(blueprint$block$sparse) && key == blueprint$block$key) {
    levels <- stand_in_levels
    codes <- rep(2L, frame$n)
  } else if (any(key == blueprint$logical)) {
    value <- unclass(value)
    if (!all(value %in% 0:1)) fail("type", "{.var {key}} must be TRUE or FALSE, as in training.")
    levels <- c("FALSE", "TRUE")
    codes <- as.integer(value) + 1L
  } else if (!is.null(levels)) {
    codes <- known_codes(key, frame, blueprint)
  } else {
    value <- check_finite(as_numbers(value, key), key)
    labels <- if (NCOL(value) == 1) "" else colnames(value) %||% seq_len(ncol(value))
    return(list(values = value, labels = labels))
  }
  about <- list(levels = levels, contrasts = blueprint$contrasts[[key]], class = "factor")
  values <- explain_errors(kind = "formula", "The plain terms cannot be built.", code = {
    stats::contrasts(`attributes<-`(integer(), about), contrasted)
  })
  if (isS4(values)) values <- as.matrix(values)
  list(values = values, labels = colnames(values) %||% seq_len(ncol(values)), codes = codes)
}
