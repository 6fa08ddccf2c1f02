# The look for fine structure: see src/engine/spectrum.h. Each input of a term with an open width is
# probed, and so is the plane of a term of two. A narrower width that the residuals call for is
# tried in earnest, and kept if it scores better.

# A proposal must promise this much log likelihood, after its charge, to be worth a trial. That of a
# curve's width costs little, so the second amount will do.
least_promise <- 1
least_curve_promise <- 0.5

# A gain below this much for each row leaves the residuals nearly as they were, so that a second
# look would find what the first did.
same_residuals <- 0.002

# Bins along one input, and along each of two: enough for the finest basis that the search allows.
most_bins <- c(8192, 64)

# The probes of a search.
make_probes <- function(state, n) {
  probes <- list()
  space <- state$space
  for (term in state$terms) {
    places <- width_places(space, term)
    for (inputs in c(as.list(seq_along(places)), if (length(places) == 2) list(1:2))) {
      own <- places[inputs]
      extent <- space$extent[own]
      probe <- new_probe(term, inputs, extent, min(extent / exp(space$lower[own])), n)
      probe$places <- own
      probe$curve <- as.double(length(places) == 1 && probe$levels == 1 && is.null(term$multiplier))
      probes[[length(probes) + 1]] <- probe
    }
  }
  probes
}

# One probe.
new_probe <- function(term, inputs, extent, most, n) {
  survey <- phi_survey(term$basis)
  levels <- max(1, length(term$levels))
  plane <- length(inputs) == 2
  # Two bins to the spacing of a level's rows, so that a cycle too fine to fit is still seen. A line
  # is padded to twice its bulk.
  spaced <- if (plane) most / 2 else extent / covering_width(survey$spacing[[inputs]], n)
  wanted <- 4 * min(spaced, (n / levels)^(1 / length(inputs)))
  bins <- min(most_bins[[length(inputs)]], 2^ceiling(log2(max(wanted, 16))))
  list(
    term = term$id, inputs = as.double(inputs), origin = survey$extent[1, inputs], extent = extent,
    period = extent * if (plane) 1 else 2, bins = rep(bins, length(inputs)), levels = levels,
    most = most, curve = 0
  )
}

# What the residuals of a search propose along each probe.
propose_widths <- function(state, probes) {
  terms <- covers <- NULL
  for (probe in probes) {
    terms <- c(terms, probe$term)
    covers <- c(covers, min(probe$extent / exp(state$value[probe$places])))
  }
  best <- NULL
  for (fitted in state$fitted) {
    found <- cpp_propose_widths(
      probes, state$problem$bin(fitted, probes),
      rbind(fitted$edf[terms], fitted$spread[terms], covers, fitted$variance, fitted$df)
    )
    if (!is.null(best)) found[, found[1, ] < best[1, ]] <- best[, found[1, ] < best[1, ]]
    best <- found
  }
  rownames(best) <- proposal_fields
  best
}

# In the order of `Proposal` in src/engine/spectrum.h.
proposal_fields <- c("gain", "cover", "spread", "strongest", "frequency", "explained")

# Follow the residuals to narrower widths, for as long as that improves the score.
seek_structure <- function(source, state, control) {
  probes <- make_probes(state, source$n)
  if (length(probes) == 0 || length(state$fitted) == 0) {
    return(state)
  }
  followed <- follow_proposals(source, state, control, probes)
  state <- followed$state
  clear <- any(followed$found["strongest", ] > clear_pattern[["power"]])
  state$patterns <- if (clear) left_patterns(state, probes, followed$found, source)
  state
}

# Try the proposals of some probes until none is promising.
follow_proposals <- function(source, state, control, probes) {
  refused <- logical(length(probes))
  terms <- vapply(probes, `[[`, 0, "term")
  least <- ifelse(tabulate(terms)[terms] > 1, least_promise, least_curve_promise)
  found <- propose_widths(state, probes)
  together <- TRUE
  while (any(promising <- !refused & found["gain", ] > least)) {
    ranked <- which(promising)[order(-found["gain", promising])]
    # The best of each term are tried together, and after a failure one at a time.
    picked <- if (together) ranked[!duplicated(terms[ranked])] else ranked[[1]]
    trial <- try_proposals(source, state, control, probes[picked], found[, picked, drop = FALSE])
    if (is.null(trial)) {
      refused[picked] <- length(picked) == 1
      together <- together & length(picked) == 1
      next
    }
    slight <- state$score - trial$score < same_residuals * source$n
    state <- trial
    if (slight && length(picked) == length(ranked)) break
    found <- propose_widths(state, probes)
  }
  list(state = state, found = found)
}

# The state that some proposals lead to, or `NULL` if it is no better.
try_proposals <- function(source, state, control, probes, proposals) {
  trial <- state
  for (k in seq_along(probes)) trial <- take_proposal(trial, probes[[k]], proposals[, k], source)
  if (!identical(trial$value, state$value)) {
    trial <- run_search(source, trial, control, "descend", rival = state$score, describe = TRUE)
  }
  if (trial$score < state$score - candidate_margin && length(trial$fitted) > 0) trial
}

# A proposal past the limit of size is widened by this factor until it fits.
proposal_retreat <- 1.25

# A state at the widths of a proposal.
take_proposal <- function(state, probe, proposal, source) {
  own <- probe$places
  t <- probe$term
  trial <- state
  trial$value[own] <- pmin.int(log(probe$extent / proposal[["cover"]]), state$value[own])
  most <- max(limits$searched_columns, state$terms[[t]]$size)
  while (placed_term(state$terms[[t]], trial)$size > most) {
    trial$value[own] <- trial$value[own] + log(proposal_retreat)
    if (all(trial$value[own] >= state$value[own] - log(proposal_retreat))) {
      return(state)
    }
  }
  trial$anchor[own] <- trial$value[own] - anchor_below
  trial$variance[[t]] <- trial$open[[t]] * max(proposal[["spread"]], 1) / source$n
  trial
}

# A cycle is clearly left if its power is this far beyond chance, where it averages 1, and holds
# this share of the residuals' variance.
clear_pattern <- c(power = 30, share = 0.15)

# The clear cycles that are left in the residuals.
left_patterns <- function(state, probes, found, source) {
  patterns <- clear_patterns(probes, found, source$n)
  if (length(patterns) > 0 && (!state$fitted[[1]]$exact || is_steep(state, source))) patterns
}

# The same, whether or not the fit is exact.
clear_patterns <- function(probes, found, n) {
  rows <- n / vapply(probes, `[[`, 0, "levels")
  clear <- which(
    found["strongest", ] > clear_pattern[["power"]] &
      found["explained", ] > clear_pattern[["share"]] * rows / 2
  )
  clear <- clear[!duplicated(vapply(probes[clear], `[[`, 0, "term"))]
  lapply(clear, function(k) {
    probe <- probes[[k]]
    period <- probe$extent[[1]] / found[["frequency", k]]
    list(term = probe$term, input = probe$inputs[[1]], period = period)
  })
}

# Is a fit nearly exact only because of a steep trend? Data with no noise leave a pattern too, the
# basis's own error. But then a low polynomial leaves either far more or nothing at all, where
# beside a steep trend it leaves about as much.
is_steep <- function(state, source) {
  rows <- held_rows(source)
  rows <- slice_rows(rows, thin(seq_len(rows$n), carrier_rows[[2]]))
  powers <- lapply(Filter(has_open_width, state$terms), function(term) {
    survey <- phi_survey(term$basis)
    x <- cpp_standardise(term_input(term, rows), colMeans(survey$extent), input_spans(term))
    cbind(x, x^2, x^3)
  })
  x <- weigh(do.call(cbind, c(list(1, shared_columns(rows)), powers)), rows)
  y <- weigh((response_column(rows, 1) - source$shift[[1]]) / source$scale[[1]], rows)
  ratio <- mean(qr.resid(qr(x), y)^2) / state$fitted[[1]]$variance
  abs(log10(ratio)) < 2
}
