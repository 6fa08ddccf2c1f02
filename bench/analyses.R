# Ten everyday analyses of real data, against the formula that a user of mgcv would write.
#
# Both packages are cross-validated on the same five folds, with all tuning inside the timed call.
# `speed_up` is the time of mgcv's fastest way over ours. `error_ratio` is our held-out RMSE over
# that of mgcv's most accurate way. The ways are gam(), bam(), and bam() on discretised inputs.
# The part `summary` times summary() against the fit, which it is to exceed by 5 ms at most.
# In our formulas, curve() stands for phi_smooth() in one part and phi_gauss() in the other.

source("bench/common.R")

#' An analysis with one curve for each of some inputs
#' @param data (data frame) The rows.
#' @param response (string) The left of the formula.
#' @param inputs,plain (character) The inputs of the curves, and the plain terms.
additive <- function(data, response, inputs, plain = NULL) {
  # mgcv refuses more knots than an input has values.
  knots <- vapply(data[inputs], function(x) min(10, length(unique(x)) - 1), 0)
  model <- function(curves) stats::reformulate(c(curves, plain), str2lang(response))
  list(
    data = data, ours = model(paste0("curve(", inputs, ")")),
    theirs = model(paste0("s(", inputs, ", bs = 'cr', k = ", knots, ")"))
  )
}

diamonds <- package_data("ggplot2", "diamonds")
concrete <- package_data("modeldata", "concrete")
housing <- transform(package_data("ggplot2", "txhousing"), city = factor(city))

analyses <- list(
  diamonds = additive(
    diamonds, "log(price)", c("carat", "depth", "table"), c("cut", "color", "clarity")
  ),
  diamonds_by = list(
    data = diamonds, ours = log(price) ~ clarity + curve(carat, by = clarity),
    theirs = log(price) ~ clarity + s(carat, by = factor(clarity, ordered = FALSE), bs = "cr")
  ),
  ames = list(
    data = package_data("modeldata", "ames"),
    ours = log(Sale_Price) ~ curve(Gr_Liv_Area) + curve(Lot_Area) + curve(Year_Built) +
      curve(Total_Bsmt_SF) + curve(Longitude, Latitude) + Bldg_Type,
    theirs = log(Sale_Price) ~ s(Gr_Liv_Area) + s(Lot_Area) + s(Year_Built) + s(Total_Bsmt_SF) +
      s(Longitude, Latitude, k = 100) + Bldg_Type
  ),
  boston = additive(
    MASS::Boston, "medv",
    c("crim", "indus", "nox", "rm", "age", "dis", "tax", "ptratio", "black", "lstat"), "chas"
  ),
  concrete = additive(concrete, "compressive_strength", names(concrete)[1:8]),
  wages = additive(
    package_data("AER", "CPS1988"), "log(wage)", c("experience", "education"),
    c("ethnicity", "region", "parttime")
  ),
  ozone = additive(stats::na.omit(airquality), "log(Ozone)", c("Solar.R", "Wind", "Temp")),
  chicago = list(
    data = package_data("gamair", "chicago"),
    ours = log(death) ~ curve(time) + curve(tmpd) + curve(o3median),
    theirs = log(death) ~ s(time, bs = "cr", k = 100) + s(tmpd, bs = "cr") + s(o3median, bs = "cr")
  ),
  quakes = list(
    data = quakes, ours = depth ~ curve(long, lat), theirs = depth ~ s(long, lat, k = 100)
  ),
  cities = list(
    data = housing[as.integer(housing$city) <= 12, ],
    ours = log(sales) ~ city + curve(date, by = city) + curve(month),
    theirs = log(sales) ~ city + s(date, by = city, bs = "cr") + s(month, bs = "cr")
  )
)

# mgcv's ways, each with the most rows on which it can be the fastest.
ways <- list(
  discrete = list(rows = Inf, fit = function(model, d) mgcv::bam(model, data = d, discrete = TRUE)),
  bam = list(rows = 20000, fit = function(model, d) mgcv::bam(model, data = d)),
  gam = list(rows = 2000, fit = function(model, d) mgcv::gam(model, data = d, method = "REML"))
)

#' The time that all the fits of a cross-validation take, and their held-out error
#' @param fit (function) Takes a formula and rows.
#' @param model (formula) The model.
#' @param data (data frame) The rows.
#' @param folds (integer) The fold of each.
cross_validate <- function(fit, model, data, folds) {
  totals <- rowSums(vapply(split(seq_along(folds), folds), function(held) {
    training <- data[-held, ]
    seconds <- system.time(fitted <- suppressWarnings(fit(model, training)))[["elapsed"]]
    errors <- eval(model[[2]], data[held, ]) - suppressWarnings(predict(fitted, data[held, ]))
    c(seconds, sum(errors^2))
  }, double(2)))
  c(seconds = totals[[1]], rmse = sqrt(totals[[2]] / nrow(data)))
}

# An analysis with a term for its curves, and with only its complete rows.
with_term <- function(analysis, term) {
  analysis$ours[[3]] <- do.call(substitute, list(analysis$ours[[3]], list(curve = term)))
  analysis$data <- droplevels(stats::na.omit(analysis$data[all.vars(analysis$ours)]))
  analysis
}

#' One row of the table
#' @param analysis (list) Its `data`, and the formulas `ours` and `theirs`.
#' @param term (symbol) The term for a curve.
compare <- function(analysis, term) {
  analysis <- with_term(analysis, term)
  data <- analysis$data
  set.seed(1)
  folds <- sample(rep_len(1:5, nrow(data)))
  theirs <- vapply(Filter(function(way) nrow(data) <= way$rows, ways), function(way) {
    cross_validate(way$fit, analysis$theirs, data, folds)
  }, double(2))
  best <- apply(theirs, 1, min)
  ours <- cross_validate(basisreg, analysis$ours, data, folds)
  list(
    rows = nrow(data), our_seconds = ours[["seconds"]], mgcv_seconds = best[["seconds"]],
    speed_up = best[["seconds"]] / ours[["seconds"]], error_ratio = ours[["rmse"]] / best[["rmse"]]
  )
}

# The least milliseconds that a fit and its summary take, in a few tries.
time_summary <- function(analysis) {
  least <- function(work) 1000 * min(replicate(5, system.time(work(), FALSE)[["elapsed"]]))
  fit <- function() suppressWarnings(basisreg(analysis$ours, analysis$data))
  fitted <- fit()
  times <- c(fit_ms = least(fit), summary_ms = least(function() summary(fitted)))
  c(times, excess_ms = diff(unname(times)))
}

curves <- list(smooth = quote(phi_smooth), gauss = quote(phi_gauss))

against_mgcv <- function(term) {
  # Neither package is timed while it loads.
  compare(analyses$ozone, term)
  table <- tabulate_by(analyses, function(analysis) compare(analysis, term))
  means <- lapply(table[-(1:2)], function(x) exp(mean(log(x))))
  rbind(table, data.frame(case = "geometric mean", rows = NA, means))
}

summaries <- function() {
  set.seed(1)
  forty <- list(data = draw_rows(2000, 40, truths$waves, 1), ours = each_input("curve(x%d)", 40))
  curved <- lapply(curves, function(term) lapply(c(analyses, forty = list(forty)), with_term, term))
  grouped <- list(
    lectures = list(
      data = package_data("lme4", "InstEval"),
      ours = y ~ service + lectage + phi_random(s) + phi_random(d) + phi_random(dept)
    ),
    classes = list(
      data = package_data("mlmRev", "star"),
      ours = math ~ gr + sx + cltype + phi_random(id) + phi_random(tch) + phi_random(sch)
    )
  )
  tabulate_by(c(unlist(curved, recursive = FALSE), grouped), time_summary)
}

run_parts(c(lapply(curves, function(term) function() against_mgcv(term)), summary = summaries))
