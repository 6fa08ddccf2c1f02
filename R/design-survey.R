# What is known of all training rows before a term learns, and what centres a spline after.

# What must be known of a term's inputs before it learns. Surveys of chunks merge.
survey_inputs <- function(term, rows) {
  x <- surveyed_inputs(rows, term$id, has_trait(term, "signal"))
  if (takes_factors(term)) {
    weights <- rows$weights %||% rep(1, rows$n)
    return(c(list(rows = rows$n), column_survey(x, weights), list(
      weight = sum(weights), seen = if (has_trait(term, "areas")) unique(rows$by[[term$id]])
    )))
  }
  c(list(rows = rows$n), cpp_supports(x, support_bins))
}

# The inputs of one term. A signal's readings are `pooled`, being values of one quantity.
surveyed_inputs <- function(rows, t, pooled) if (pooled) c(rows$inputs[[t]]) else rows$inputs[[t]]

# The survey of two sets of rows together.
merge_surveys <- function(a, b) {
  a$rows <- as.double(a$rows) + b$rows
  a$extent <- merge_extents(a$extent, b$extent)
  if (is.null(a$moments)) {
    a$support <- Map(merge_supports, a$support, b$support)
    return(a)
  }
  share <- b$weight / (a$weight + b$weight)
  step <- b$moments[1, ] - a$moments[1, ]
  variance <- (1 - share) * (a$moments[2, ]^2 + share * step^2) + share * b$moments[2, ]^2
  a$moments <- rbind(a$moments[1, ] + share * step, sqrt(variance))
  a$weight <- a$weight + b$weight
  a$seen <- union(a$seen, b$seen)
  a
}

# The extent of two sets of rows together.
merge_extents <- function(a, b) cpp_ranges(rbind(a, b))[1:2, , drop = FALSE]

# A source's pass() over rows in memory: see design-readings.R.
sweep_rows <- function(rows) function(task, merge, what, key) task(rows, what)

# Centre some splines on the rows that a `pass` goes through.
center_terms <- function(terms, pass) {
  totals <- if (length(terms) > 0) pass(total_splines, add_lists, terms)
  for (k in seq_along(terms)) {
    terms[[k]]$basis <- phi_center(terms[[k]]$basis, totals[[k]] / totals$rows)
  }
  terms
}

# The totals of some splines over some rows, and the number of those.
total_splines <- function(rows, terms) {
  totals <- lapply(terms, function(term) phi_totals(term$basis, term_input(term, rows)))
  c(totals, rows = as.double(rows$n))
}

# The sums of the elements of two lists.
add_lists <- function(a, b) Map(`+`, a, b)

# Warn of a term's constant inputs. Among the many of a sparse prior, or those that a matrix or a
# dot gives a ridge, some are usual.
warn_constant <- function(term, constant) {
  names <- term$input_names[constant]
  named <- any(names %in% term$inputs) && !grepl("[( ][.][,)]", term$label)
  usual <- has_trait(term, "selection") || all(has_trait(term, "linear"), !term$unpenalised, !named)
  if (all(constant) || !usual) {
    caution(
      "constant",
      "{.var {names}} {?is/are} constant, and add{?s/} nothing to {.code {term$label}}.",
      i = "Remove {cli::qty(names)}{?it/them} from the term."
    )
  }
}

# Give a term's basis its survey, leaving out constant inputs.
adopt_survey <- function(term, survey) {
  constant <- survey$extent[1, ] == survey$extent[2, ]
  if (any(constant)) {
    warn_constant(term, constant)
    empty <- all(constant) && !has_trait(term, "random")
    if (empty || has_trait(term, "all_inputs")) constant[] <- FALSE
    if (empty) class(term$basis) <- c("phi_empty", "phi")
    term$traits <- phi_traits(term$basis)
    survey$extent <- survey$extent[, !constant, drop = FALSE]
    for (name in c("support", "quantiles", "lined")) survey[[name]] <- survey[[name]][!constant]
  }
  term$varying <- seq_along(constant)[!constant]
  spacing <- list()
  bulk <- double()
  for (j in seq_along(survey$support)) {
    spacing[[j]] <- cpp_spacing(survey$support[[j]])
    bulk[[j]] <- bulk_extent(spacing[[j]])
  }
  spread <- list(spacing = spacing, bulk = bulk, has_by = !is.null(c(term$by, term$multiplier)))
  survey$multiplied <- !is.null(term$multiplier)
  known <- c(
    "label", "input_names", "input_groups", "indicators", "varying", "levels", "unpenalised"
  )
  attr(term$basis, "survey") <- c(survey, spread, term[known])
  term
}
