# Arguments that other packages take, and the way to do the same here. Each row holds for a function
# that has the argument `beside`: "family" for a fit, "by" for a term, "se.fit" for a prediction.

habit <- function(beside, names, way) list(beside = beside, names = names, way = way)

habits <- list(
  habit("family", "offset", "Put an offset in the formula: {.code y ~ x + offset(log(time))}."),
  habit(
    "family", c("method", "REML"),
    "REML is the default. {.arg select} names another criterion, such as {.code select = \"gcv\"}.
     {.fn anova} and {.fn AIC} need no refit by maximum likelihood."
  ),
  habit("family", c("ziformula", "zi"), "For extra zeros, write {.code zero = ~ x}."),
  habit(
    "family", c("dispformula", "sigma.formula", "sigma.fo"),
    "For a spread that varies, write {.code sigma = ~ x}."
  ),
  habit("family", "random", "Put random effects in the formula: {.code y ~ x + (1 | group)}."),
  habit(
    "family", "nAGQ",
    "Random effects are integrated out by default, by quadrature where that applies.
     {.code integrate = FALSE} leaves them at their mode, as {.code nAGQ = 0} does."
  ),
  habit(
    "family", c("alpha", "penalty"),
    "Write {.code y ~ phi_linear(.)} for ridge regression, whose penalty is {.arg lambda}, and
     {.code phi_linear(., prior = \"sparse\")} in place of the lasso or the elastic net."
  ),
  habit("folds", c("nfolds", "foldid"), "{.arg folds} takes a count, or a label for each row."),
  habit("family", c("rho", "AR.start"), "For serial noise, write {.code correlation = ~ time}."),
  habit("family", "link", "The link goes in the family: {.code family = binomial(\"probit\")}."),
  habit(
    "family", c("control", "optimizer", "start", "discrete"),
    "Leave it out: the algorithm and its starting values are chosen for you."
  ),
  habit(
    "family", c("nthreads", "cluster"),
    "Set the number of threads with {.code options(basisreg.threads = 4)}."
  ),
  habit(
    c("family", "by"), c("k", "df", "knots", "nknots", "fx"),
    "The size of a curve is chosen for you. {.code phi_smooth(x, max_df = 9)} caps its degrees of
     freedom, as mgcv's {.code k = 10} does. {.code splines::ns(x, df = 9)} fixes them."
  ),
  habit(
    c("family", "by"), c("bs", "m", "xt"),
    "The term sets the basis. For mgcv's {.code bs = \"cc\"} give {.fn phi_smooth} a {.arg period};
     for {.code \"re\"} use {.fn phi_random}, and for {.code \"mrf\"} {.fn phi_areas}."
  ),
  habit(
    c("family", "by"), c("sp", "spar", "span"),
    "Smoothness is chosen for you. To fix it, give {.fn basisreg} a {.arg lambda} for each term."
  ),
  habit(
    "by", c("alpha", "lambda"),
    "Give {.arg lambda} to {.fn basisreg}. In place of the lasso, use
     {.code phi_linear(., prior = \"sparse\")}."
  ),
  habit("se.fit", "newx", "Give the new rows as {.arg newdata}."),
  habit("se.fit", "allow.new.levels", "Leave it out: new levels of a random term are allowed.")
)

# Our way for each of some arguments that is a habit, in a function with the `known` arguments.
habit_hints <- function(given, known) {
  holds <- function(habit) any(habit$names %in% given) && any(habit$beside %in% known)
  vapply(Filter(holds, habits), function(habit) gsub("\\s+", " ", habit$way), "")
}
