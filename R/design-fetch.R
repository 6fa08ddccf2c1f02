# The engine's passes over rows that are streamed: see `Pass` in src/design/passes.h.
#
# Under a family, a search keeps the last exact expansion of the loss, its `anchor`, and reads
# nothing. How that changes with the family's shapes is taken from the sample, with the slope
# corrected to that of all rows (Jordan, Lee and Yang, JASA 114, 2019). Random effects have few rows
# each, so with those every pass is read.

pass_kinds <- c(expand = 0L, recentre = 1L, tilt = 2L, differentiate = 3L, nodes = 4L)

# Do a source's searches keep their anchor?
is_anchored <- function(source, terms) {
  is_linked(source) && is_streamed(source) && !any(with_trait(terms, "random"))
}

# The function that makes each pass of a design.
fetcher <- function(source, plan, held) {
  last <- if (isTRUE(source$memory$expansion$pass$share == 0)) last_request(source)
  key <- sums_key(plan)
  function(pass) {
    anchor <- source$memory$anchor
    if (!identical(anchor$key, key)) anchor <- NULL
    if (pass$kind == pass_kinds[["expand"]] && length(pass$chances) == 0) {
      return(fetch_expansion(source, plan, plain_expansion(source, pass), last, if (held) anchor))
    }
    # Only all rows can show whether those that have run off are bounded.
    sloped <- pass$kind %in% pass_kinds[c("tilt", "differentiate")]
    if (all(sloped, !is.null(anchor), held || isFALSE(anchor$faint))) {
      return(sample_slopes(source, plan, pass, anchor))
    }
    source$pass(sum_pass, `+`, list(plan = plan, pass = replace(pass, "constant", TRUE)))
  }
}

# An expansion: from any `anchor` that is at its point, or else from a reading.
fetch_expansion <- function(source, plan, pass, last, anchor) {
  placed <- c("point", "share", "expected")
  if (identical(pass[placed], anchor$pass[placed])) {
    return(reshaped_sums(source, plan, pass, anchor))
  }
  expect_expansion(source, plan, pass, last)
  sums <- ask_sums(source$pass, plan, pass, last)
  anchored <- is_anchored(source, plan$terms) && pass$share == 0
  assign("anchor", if (anchored) new_anchor(source, plan, pass, sums), source$memory)
  sums
}

# The request of an expansion, without what makes no difference to it.
plain_expansion <- function(source, pass) {
  list(
    kind = pass_kinds[["expand"]], point = pass$point, share = pass$share,
    settings = as.double(utils::tail(pass$settings, length(source$shape))),
    expected = is_linked(source) && pass$expected, constant = TRUE
  )
}

# What the sums of a plan depend on. They are of raw functions, which centring leaves as they are.
sums_key <- function(plan) {
  plan$terms <- lapply(plan$terms, function(term) {
    if (has_trait(term, "spline")) term$basis$map <- NULL
    term
  })
  c(raw_key(plan), plan[c("merged", "shift", "scale", "prior", turn_names)])
}

# Ask a reader for the sums of a pass. Those away from any point start from the `last` one.
ask_sums <- function(ask, plan, pass, last = NULL) {
  if (pass$share == 0) last <- NULL
  ask(sum_pass, `+`, list(plan = plan, pass = pass, last = last), list(sums_key(plan), pass, last))
}

# Have the next reading give all that an anchor needs.
expect_expansion <- function(source, plan, pass, last = NULL) {
  ask_sums(source$expect, plan, pass, last)
  if (is_anchored(source, plan$terms) && length(pass$settings) > 0 && pass$share == 0) {
    ask_sums(source$expect, plan, slope_pass(source, plan, pass))
  }
}

# The pass that gives the slopes of the loss alone.
slope_pass <- function(source, plan, pass) {
  few <- sum_pass(slice_rows(source$sample, 1L), list(plan = plan, pass = pass))
  pass$kind <- pass_kinds[["differentiate"]]
  c(pass, list(covariance = double(length(few) - length(pass$point) - expansion_numbers)))
}

# Between its score and its Gram matrix, an expansion has its loss, its constant, its weight and the
# number of rows that are faint.
expansion_numbers <- 4

# The sample's estimate of the sums of a pass.
sample_sums <- function(source, plan, pass) {
  sum_pass(source$sample, list(plan = plan, pass = pass)) * (source$n / source$sample$n)
}

# The places of the shapes' gains among the slopes of a pass.
gain_places <- function(source, pass) {
  2 * length(pass$settings) - length(source$shape) + seq_along(source$shape)
}

# An anchor has the `key` of its plan, its `pass` and `sums`, and whether any row is `faint`. With
# shapes it has the sample's `estimate` of the sums, and what that has `missed` of their gains.
new_anchor <- function(source, plan, pass, sums) {
  faint <- !isTRUE(sums[[length(pass$point) + expansion_numbers]] == 0)
  anchor <- list(key = sums_key(plan), pass = pass, sums = sums, faint = faint, missed = double())
  if (length(source$shape) > 0) {
    slopes <- slope_pass(source, plan, pass)
    missed <- ask_sums(source$pass, plan, slopes) - sample_sums(source, plan, slopes)
    anchor$missed <- missed[gain_places(source, pass)]
    anchor$estimate <- sample_sums(source, plan, pass)
  }
  anchor
}

# An anchor's sums at other shapes.
reshaped_sums <- function(source, plan, pass, anchor) {
  step <- pass$settings - anchor$pass$settings
  if (all(step == 0)) {
    return(anchor$sums)
  }
  change <- sample_sums(source, plan, pass) - anchor$estimate
  # The loss and its constant are right only in sum. A step that is read must not seem to raise the
  # loss, so that gets the doubt.
  own <- length(pass$point) + 1:2
  doubt <- sum(abs(change[own]))
  change[own] <- change[own] + c(doubt - sum(anchor$missed * step), -doubt)
  anchor$sums + change
}

# The slopes of a pass near an anchor. Its weights are held, so the tilt that ends them is 0.
sample_slopes <- function(source, plan, pass, anchor) {
  sums <- sample_sums(source, plan, pass)
  gains <- gain_places(source, pass)
  sums[gains] <- sums[gains] + anchor$missed
  replace(sums, length(sums) - 0:(length(pass$point) + 1), 0)
}

# One chunk's part in a pass of the engine.
sum_pass <- function(rows, what) {
  design <- c(row_design(rows, what$plan), what$plan["links"])
  if (!is.null(what$last)) design$start <- request_values(rows, what$last)$eta
  cpp_pass(design, what$pass)
}

# Have the next reading survey a source's design and expand its loss at a `pass`. The survey is not
# yet known, so the plain columns are turned as they are in a `sample` source.
expect_design <- function(source, sample, terms, pass) {
  plan <- row_plan(sample, terms)
  source$memory$foreseen <- sample$memory$survey[c("key", turn_names)]
  ask_survey(source$expect, source, plan[!names(plan) %in% turn_names])
  # The links between several groups must be known first.
  if (length(plan$keys) < 2) expect_expansion(source, plan, plain_expansion(source, pass))
}

# The same for a working source, whose sums are about 0. The `pass` gives the size of a point.
expect_working <- function(working, terms, control, pass) {
  pass$point[] <- 0
  if (is_factored(working, terms)) {
    expect_design(working, held_source(working, terms, control), terms, pass)
  }
}

# A source of the sample whose coefficients are those of all rows, and that stays at its mode.
held_source <- function(source, terms, control) {
  sample <- memory_source(source$sample, terms, control)
  replace(sample, c("shift", "scale", "held"), c(source[c("shift", "scale")], TRUE))
}
