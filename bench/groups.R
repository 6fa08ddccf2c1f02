# Seven real mixed models, against lme4 and glmmTMB. Each time is that of a fit and its summary, and
# is the median of three turns.

source("bench/common.R")

# A model of some data, whose `groups` have an intercept, and a slope in any input that names them.
mixed_model <- function(package, name, plain, groups, family = NULL, peer = family) {
  slopes <- names(groups) %||% character(length(groups))
  model <- function(terms) stats::update(plain, stats::reformulate(c(".", terms)))
  ours <- model(sprintf("phi_random(%s%s)", groups, sub("^(.)", ", \\1", slopes)))
  theirs <- model(sprintf("(%s | %s)", sub("^$", "1", slopes), groups))
  d <- droplevels(stats::na.omit(package_data(package, name)[all.vars(ours)]))
  calls <- list(
    ours = function() basisreg(ours, d, family = family %||% gaussian),
    lmer = if (is.null(family)) function() lme4::lmer(theirs, d),
    glmer = if (is.function(family)) function() lme4::glmer(theirs, d, family),
    glmmTMB = if (!is.null(family)) function() glmmTMB::glmmTMB(theirs, d, peer)
  )
  list(rows = nrow(d), calls = Filter(is.function, calls))
}

models <- list(
  lectures = mixed_model("lme4", "InstEval", y ~ service + lectage, c("s", "d", "dept")),
  classes = mixed_model("mlmRev", "star", math ~ gr + sx + cltype, c("id", "tch", "sch")),
  chemistry = mixed_model(
    "mlmRev", "Chem97", score ~ gcsecnt + gender, c(gcsecnt = "school", "lea")
  ),
  aggression = mixed_model(
    "lme4", "VerbAgg", r2 ~ Anger + Gender + btype + situ, c("id", "item"), binomial
  ),
  contraception = mixed_model(
    "mlmRev", "Contraception", use ~ age + I(age^2) + urban + livch, c(urban = "district"), binomial
  ),
  ticks = mixed_model(
    "lme4", "grouseticks", TICKS ~ YEAR + cHEIGHT, c("BROOD", "INDEX", "LOCATION"), poisson
  ),
  salamanders = mixed_model(
    "glmmTMB", "Salamanders", count ~ spp + mined, "site", "negbin", glmmTMB::nbinom2
  )
)

compare <- function(model) {
  seconds <- vapply(model$calls, function(call) {
    turn <- function() system.time(suppressWarnings(summary(call())))[["elapsed"]]
    first <- turn()
    if (first > 5) first else stats::median(c(first, turn(), turn()))
  }, 0)
  fastest <- 1 + which.min(seconds[-1])
  list(
    rows = model$rows, peer = names(seconds)[[fastest]], our_seconds = seconds[[1]],
    peer_seconds = seconds[[fastest]], speed_up = seconds[[fastest]] / seconds[[1]]
  )
}

run_parts(list(groups = function() {
  table <- tabulate_by(models, compare)
  means <- lapply(table[-(1:3)], function(x) exp(mean(log(x))))
  rbind(table, data.frame(case = "geometric mean", rows = NA, peer = NA, means))
}))
