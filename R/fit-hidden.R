# A field whose values at the sites are hidden: see phi-sites.R. The engine fits it with all other
# terms, so it serves where whitening the rows cannot.

# Under a family each Newton step of an exact process costs the cube of its rows, and takes longer
# than that of a hidden field from about the first number on. Up to the second, a hidden field also
# costs less than a low rank. Kernels with more derivatives than the third are smooth: few sites do
# not screen off the others, and few functions often serve.
hidden_field <- c(rows = 300, most = 2e5, smoothness = 1)

# Has a process rough kernels alone?
is_rough <- function(term) all(smoothness[term$basis$kernels] <= hidden_field[["smoothness"]])

# Is a process that could be exact to be hidden instead, under a family or beside many groups? Not
# if its settings are given, or if another term is best solved through a kernel matrix.
prefers_hidden <- function(term, prepared) {
  n <- prepared$rows$n
  open <- is_open(term) || is.na(prepared$control$lambda[[term$id]])
  suited <- vapply(prepared$terms, function(one) {
    if (one$infinite && is.null(one$traits[["rank"]])) {
      is_rough(one) && length(one$varying) <= 3
    } else {
      !is_trained(one) && (is_sparse(one) || one$size < n)
    }
  }, NA)
  random <- prepared$terms[with_trait(prepared$terms, "random")]
  costly <- is_linked(prepared$rows) || sum(vapply(random, term_size, 0)) > field_columns
  all(costly, n > hidden_field[["rows"]], open, suited)
}

# A level is scattered if its rows spread over the first share of an input's span. Those levels fill
# in a dense square beside a hidden field, which past the second number costs more than a low rank.
scattered_levels <- c(share = 0.05, most = 2500)

# Are too many levels of a model's other terms scattered over a process's inputs?
is_crowded <- function(term, prepared) {
  x <- field_inputs(term$basis, term_input(term, prepared$rows))
  levels <- unique(Filter(length, prepared$rows$by[-term$id]))
  counts <- vapply(levels, function(level) {
    apart <- abs(x - x[match(level, level), , drop = FALSE]) > scattered_levels[["share"]]
    length(unique(level[rowSums(apart) > 0]))
  }, 0)
  sum(counts) > scattered_levels[["most"]]
}

# Rows that have a hidden field, which leaves it open whether tied ones share their noise.
sited_rows <- function(rows) {
  if (isTRUE(rows$factored)) rows else replace(rows, c("factored", "may_tie"), TRUE)
}

# A prepared model in which a process is a hidden field, unless it may have a low rank that serves.
with_hidden_field <- function(prepared, t, given) {
  rows <- sited_rows(prepared$rows)
  hidden <- replace(prepared, "rows", list(rows))
  term <- with_settings(prepared$terms[[t]], list(max_rank = NULL))
  if ("width" %in% term$chosen) {
    # Halfway, in logs, from the spacing of the rows to their bulk.
    width <- phi_survey(term$basis)$bulk / rows$n^(0.5 / length(term$varying))
    term <- with_settings(term, list(width = pmax(width, term$space$width$lower)))
  }
  share <- if (is_open(term)) site_pilot[["neighbours"]] else 1
  hidden$terms[[t]] <- sited_term(term, rows, share)
  if (given || (is_rough(term) && hidden$terms[[t]]$size <= hidden_field[["most"]])) {
    return(hidden)
  }
  pilot <- hidden_pilot(hidden, t)
  found <- pilot$terms[[t]]$basis
  field <- site_field(found, which(found$level == which.max(tabulate(found$level))))
  field$scales[[1]]$variance <- 1 / pilot$lambda[[t]]
  if (suits_low_rank(field, pilot$information * rows$n / max(found$level))) {
    return(prepared)
  }
  term <- with_settings(term, found[c("width", "kernel")])
  hidden$terms[[t]] <- sited_term(term, rows, share)
  hidden
}

# The model of some of a prepared model's rows, with the `information` of one about a hidden field.
hidden_pilot <- function(prepared, t) {
  rows <- pilot_rows(prepared$terms[[t]], prepared$rows, site_pilot[["judging"]])
  terms <- resited_terms(prepared$terms, rows, site_pilot[["neighbours"]])
  control <- c(prepared$control, interim = TRUE, neighbours = site_pilot[["neighbours"]])
  fitted <- suppressWarnings(if (is_linked(rows)) {
    fit_linked_rows(rows, terms, control)
  } else {
    list(model = fit_rows(rows, terms, control), working = rows$weights %||% 1)
  })
  c(fitted$model, information = mean(fitted$working * (rows$multipliers[[t]] %||% 1)^2))
}

# Some terms, of which those that are sited have the sites of some rows.
resited_terms <- function(terms, rows, ...) {
  sited <- with_trait(terms, "sited")
  replace(terms, sited, lapply(terms[sited], sited_term, rows, ...))
}

# A first search has this share of the neighbours, and ends at the second gain in log likelihood. It
# has a pilot's sites, if those are less than the third share of all. The last number of sites
# can judge a low rank, since half of them are spread more finely than its pivots.
site_pilot <- c(neighbours = 0.6, gain = 0.5, share = 1 / 3, judging = 2400)

# A state whose hidden fields start from a first search, and are linked in the widths that it found.
search_sites <- function(source, state, control) {
  sited <- state$terms[with_trait(state$terms, "sited")]
  largest <- sited[[which.max(vapply(sited, term_size, 0))]]
  first <- source
  if (field_pilot[["sites"]] < site_pilot[["share"]] * largest$size) {
    first <- memory_source(pilot_rows(largest, source$rows), state$terms, control)
    first$variance <- source$variance
  }
  first$tolerance <- site_pilot[["gain"]]
  state$terms <- resited_terms(state$terms, first$rows, site_pilot[["neighbours"]])
  state <- finish_search(run_search(first, state, control, "descend"))
  state$terms <- resited_terms(state$terms, source$rows, control[["neighbours"]] %||% 1)
  state
}

# The gain that a search of some terms need not seek, on account of their sites.
site_tolerance <- function(terms) {
  sites <- sum(vapply(terms[with_trait(terms, "sited")], term_size, 0))
  if (sites > 0) sum(field_precision * c(1, sites)) else 0
}
