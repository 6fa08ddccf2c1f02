# The rows as the engine takes them: blocks of raw functions under a likelihood. See
# src/design/rows.h. A row plan says how to make them from any molded rows, in chunks too:
#   terms, merged   the terms, and which of them join the plain columns, having no penalty
#   keys            the variables whose levels are the groups, the one with most levels first
#   turn, local_turn   what makes the shared and the local plain columns well conditioned
#   centre, joined, further_turn   see design-turns.R
#   shift, scale    of the response, as in a source; and the `prior` of its family's extra zeros
#
# A source's `memory` keeps from one call of the engine to the next the `survey` of the design, with
# the `pattern` of its sparse factor; the last `expansion` of the loss and the `aliased` columns,
# with the `plan` that they go with; and under a family `at`, the predictor, score and weight of
# each row there.

# Does each row meet only a few of a term's functions?
is_sparse <- function(term) {
  has_trait(term, "spline") || has_trait(term, "random") || is_sited(term)
}

# Can a term join the plain columns of the mean?
is_plain_term <- function(term) {
  term$unpenalised && is.null(term$by) && !is_sparse(term) && predictor_of(term) == 0
}

# The plan of some terms. Those that are `special` get their blocks from a search.
row_plan <- function(source, terms, special = logical(length(terms))) {
  levels <- if (NROW(source$block$index) > 0) source$block$levels
  keys <- source$block$key[length(levels)]
  merged <- logical(length(terms))
  for (term in terms) {
    group <- term_group(term)
    if (!is.null(group) && !group$key %in% keys) {
      keys <- c(keys, group$key)
      levels <- c(levels, group$levels)
    }
    merged[[term$id]] <- is_plain_term(term)
  }
  plan <- list(
    terms = terms, merged = merged & !special & !seq_along(terms) %in% source$dropped,
    keys = if (length(keys) > 1) keys[order(-levels)] else keys,
    shift = source$shift, scale = source$scale, prior = source$noise[["prior"]]
  )
  plan$joined <- joinable_parts(terms, source$dropped)
  c(plan, design_survey(source, plan)[turn_names])
}

turn_names <- c("turn", "local_turn", "centre", "further_turn")

# What one pass finds of a plan's plain columns and groups, kept for as long as those stay.
design_survey <- function(source, plan) {
  key <- survey_key(plan)
  memory <- source$memory
  if (!identical(key, memory$survey$key)) {
    survey <- ask_survey(source$pass, source, plan)
    turns <- survey_turns(survey, length(plan$scale), source$intercept)
    # Turns that were foreseen serve as well, if they keep the same columns.
    foreseen <- memory$foreseen
    if (identical(key, foreseen$key) && identical(kept_columns(foreseen), kept_columns(turns))) {
      turns <- foreseen[turn_names]
    }
    memory$survey <- c(survey, turns, list(key = key, pattern = cpp_pattern()))
  }
  memory$survey
}

survey_key <- function(plan) list(lapply(plan$terms[plan$merged], `[[`, "basis"), plan$keys)

ask_survey <- function(ask, source, plan) {
  plan$chunked <- is.null(source$rows)
  ask(survey_rows, merge_designs, plan, survey_key(plan))
}

# Which columns do some turns keep?
kept_columns <- function(turns) {
  lapply(turns[turn_names], function(turn) if (is.matrix(turn)) diag(turn) != 0)
}

# The triangles `r` of the plain columns with the response, and of any `local` ones. A chunk also
# gives its `links` between groups, and its `ties`.
survey_rows <- function(rows, plan) {
  x <- merged_columns(rows, plan)
  parts <- part_columns(plan$terms, rows, 1)
  survey <- list(
    r = cpp_triangle(column_set(list(x, rows$y), rows, plan$shift, plan$scale)),
    with_ones = if (has_baseline(rows)) cpp_triangle(column_set(list(NULL, x), rows)),
    further = if (NCOL(parts) > 1) cpp_triangle(column_set(list(parts), rows)),
    local = if (NCOL(rows$local) > 1) cpp_triangle(column_set(list(rows$local), rows))
  )
  if (isTRUE(plan$chunked)) {
    survey$links <- if (length(plan$keys) > 1) cpp_links(row_design(rows, plan))
    survey$ties <- if (!models_ties(plan$terms, rows)) tabulate_ties(rows, plan)
  }
  survey
}

merge_designs <- function(a, b) {
  links <- rbind(a$links, b$links)
  names <- c("r", "local", "with_ones", "further")
  triangles <- lapply(stats::setNames(nm = names), function(name) {
    if (!is.null(a[[name]])) triangle(rbind(a[[name]], b[[name]]))
  })
  c(triangles, list(
    links = if (!is.null(links)) take_rows(links, !duplicated(links[, 1] + 1i * links[, 2])),
    ties = merge_ties(a$ties, b$ties)
  ))
}

# The shared plain columns and those of the merged terms; `NULL` for an intercept alone.
merged_columns <- function(rows, plan) {
  if (!any(plan$merged)) {
    return(if (rows$intercept) rows$x else shared_columns(rows))
  }
  merged <- lapply(plan$terms[plan$merged], curve_columns, rows)
  do.call(cbind, c(list(shared_columns(rows)), merged))
}

# Some rows under a plan. `blocks_of(term)` gives the blocks of each term that is not merged.
row_design <- function(rows, plan, blocks_of = function(term) list(settled_block(term, rows))) {
  x <- merged_columns(rows, plan)
  if (!is.null(plan$centre)) x <- cpp_standardise(x, plan$centre, 1 + 0 * plan$centre)
  blocks <- list(list(x = x, turn = plan$turn))
  groups <- vector("list", length(plan$keys))
  if (!is.null(rows$local)) {
    group <- match(rows$block$key, plan$keys)
    groups[[group]] <- list(level = rows$level, levels = rows$block$levels)
    blocks[[2]] <- list(x = rows$local, turn = plan$local_turn, group = group)
  }
  for (term in plan$terms[!plan$merged]) {
    own <- if (isTRUE(plan$joined[term$id])) {
      list(joined_block(term, rows, plan))
    } else {
      blocks_of(term)
    }
    group <- match(term_group(term)$key, plan$keys)
    if (isTRUE(group > 0)) {
      groups[[group]] <- term_group(term, rows)
      own <- lapply(own, c, group = group)
    }
    blocks <- c(blocks, own)
  }
  list(
    n = rows$n, blocks = blocks, groups = groups, likelihood = row_likelihood(rows, plan),
    start = if (is_linked(rows)) first_predictors(rows)
  )
}

# The block of a term whose columns stay as they are. A search's `space` may move its penalty.
settled_block <- function(term, rows, space = NULL) {
  settable <- function(name, values) {
    places <- which(space$term == term$id & space$name == name)
    list(held = as.double(values), first = c(places, 0)[[1]])
  }
  block <- list(term = term$id * !term$unpenalised, penalty = term$penalty)
  if (NCOL(term$penalty) > 1) {
    ratios <- rep_len(term$ratios %||% 1, ncol(term$penalty) - 1)
    block$log_ratios <- settable(ratio_setting, log(ratios))
  }
  if (has_trait(term, "mixed")) {
    block$loadings <- settable("loadings", term$basis$loadings)
    term$basis$loadings <- NULL
  }
  if (has_trait(term, "markov")) {
    block$markov <- term$basis$prior
    block$markov_settings <- settable("setting", term$basis$setting)
  }
  block$structure <- term_structure(term)
  block$structured <- term$traits[["structured"]]
  block$predictor <- predictor_of(term)
  if (is_sited(term)) {
    block$markov_settings <- settable("width", log(term$basis$width))
    block$multiplier <- rows$multipliers[[term$id]]
    return(c(block, list(markov = site_prior(term$basis))))
  }
  splines <- raw_functions(term)
  if (is.null(splines)) {
    check_matrix_size(rows$n, term$size, "Use {.fn phi_smooth}, whose columns are never formed.")
    return(c(block, list(x = curve_columns(term, rows))))
  }
  c(block, splines, list(x = term_input(term, rows), multiplier = rows$multipliers[[term$id]]))
}

# The number of each of the engine's coefficients in a posterior, or 0 where it has none.
coefficient_order <- function(source, plan) {
  sizes <- vapply(plan$terms, term_size, 0)
  numbers <- plain_count(source) + seq_len(sum(sizes))
  merged <- rep(plan$merged, sizes)
  shared <- source$block$shared %||% seq_len(source$shared)
  order <- c(shared, numbers[merged], source$block$index, numbers[!merged])
  cuts <- if (!is.null(plan$centre)) numbers[rep(vapply(plan$terms, is_plain_part, NA), sizes)]
  structure(order, centre = plan$centre, cuts = if (length(cuts) > 0) match(cuts, order))
}

# What the raw functions of a plan depend on.
raw_key <- function(plan) {
  lapply(plan$terms, function(term) {
    if (has_trait(term, "random")) term$basis[c("loadings", "setting")] <- NULL
    if (is_sited(term)) term$basis <- term_group(term)$key
    c(term[c("basis", "unpenalised")], joined = plan$joined[term$id])
  })
}

# A design of a source's rows that takes up where the last one stopped, and in chunks can pass over
# all of them.
resume_design <- function(design, source, plan, searching = FALSE) {
  memory <- source$memory
  # Beside a kernel matrix, serial rows link no levels.
  if (all(length(plan$keys) > 0, !isTRUE(design$dual))) {
    design$pattern <- design_survey(source, plan)$pattern
  }
  if (isTRUE(plan$settled) && identical(raw_key(plan), memory$key)) {
    design$expansion <- memory$expansion
    if (length(source$dropped) == 0) design$aliased <- memory$aliased
  } else if (!is_cox(source$noise) && !is.null(memory$at)) {
    design$start <- memory$at$eta
    if (!is.null(source$rows$spread)) design$start[, 2] <- design$start[, 2] - source$rows$spread
  }
  design$held <- isTRUE(source[["held"]]) || (searching && is_anchored(source, plan$terms))
  if (is_streamed(source)) {
    plan$links <- design$links <- memory$survey$links
    design$fetch <- fetcher(source, plan, design$held)
  }
  design
}

# Keep what a call of the engine found. Only the sums of a `settled` plan can serve again, and the
# values at its rows are found if they are ever needed.
remember <- function(source, plan, found) {
  memory <- source$memory
  if (length(found$memory) == 0 || length(source$dropped) > 0) {
    return(invisible())
  }
  key <- if (isTRUE(plan$settled)) raw_key(plan)
  pass <- c("point", "share", "settings")
  same <- identical(found$memory$expansion$pass[pass], memory$expansion$pass[pass])
  moved <- any(is.null(key), !identical(key, memory$key), is.null(memory$plan), !same)
  list2env(c(found$memory, list(plan = plan, key = key)), memory)
  if (is_linked(source) && moved) {
    request <- last_request(source)
    at <- found$at
    delayedAssign(
      "at", if (is.null(key)) at else request_values(held_rows(source), request),
      assign.env = memory
    )
  }
}

# The point of a source's last expansion, as a chunk needs it to find its rows' values there.
last_request <- function(source) {
  memory <- source$memory
  list(plan = memory$plan, pass = replace(memory$expansion$pass, "expected", TRUE))
}

request_values <- function(rows, request) {
  design <- row_design(rows, request$plan)
  if (request$pass$share == 0) design$start <- NULL
  cpp_row_values(design, request$pass)
}
