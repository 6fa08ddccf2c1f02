# Student noise, by the EM algorithm: each row is weighted by (df + 1) / (df + z^2), and the degrees
# of freedom and the scale are estimated by maximum likelihood.

# Below 1 degree of freedom the likelihood can be unbounded, and by 1,000 the noise is Gaussian.
student_df <- c(least = 1, start = 20, most = 1000)

# The likelihood is smooth in the log of a square, so bins of this width in it lose nothing.
square_bin <- 0.05

# Beyond so many interquartile ranges from the median, a response is brought in to that distance:
# for the first fit, which is Gaussian and would be flat; and for the others, which would lose their
# digits to it, and give it no weight at either place.
student_reach <- c(start = 300, fit = 1e7)

# A fit is in doubt if its 95% intervals hold less than this share of its own rows, and less than
# chance explains at the second.
student_check <- c(coverage = 0.9, level = 1e-3)

# Student noise. See family-noise.R for what a family holds.
family_student <- function() {
  gaussian <- family_gaussian()
  robustness <- function(noise, z) (1 + 1 / noise$df) / (1 + z^2 / noise$df)
  utils::modifyList(gaussian, list(
    start = function(unit) replace(gaussian$start(unit), c("family", "df"), list("student", Inf)),
    reach = student_reach,
    check = check_student,
    update = function(noise, errors) {
      fit_student(noise, scaled_residuals(noise, errors)^2, errors$complement)
    },
    working = function(noise, z, raw) {
      list(weights = robustness(noise, z), robustness = robustness(noise, z))
    },
    # EM weights overstate the information by the square of this.
    inflation = function(noise) sqrt(1 + 2 / (noise$df + 1)),
    log_density = function(noise, z) stats::dt(z, noise$df, log = TRUE),
    quantile = function(noise, p, df) stats::qt(p, pmin(df, noise$df)),
    draw = function(noise, n) stats::rt(n, noise$df),
    normal = function(noise, z) -sign(z) * stats::qnorm(stats::pt(-abs(z), noise$df)),
    slopes = function(noise, z, name) {
      list(score = robustness(noise, z) * z^2 - 1, information = 2 / (1 + 3 / noise$df))
    },
    shape = function(noise) c(df = noise$df),
    words = function(noise, show) paste("Student t on", show(noise$df), "df, scale")
  ))
}

# Update the degrees of freedom, and a common factor in the scale.
fit_student <- function(noise, squares, complement) {
  share <- complement / sum(complement)
  bins <- rowsum(cbind(share, share * squares), as.integer(round(log(squares) / square_bin)), FALSE)
  residuals <- sqrt(bins[, 2] / bins[, 1])
  loss <- function(par) {
    par[[2]] - sum(bins[, 1] * stats::dt(residuals / exp(par[[2]]), 1 / par[[1]], log = TRUE))
  }
  # The scale may move by this much in its log, which spans the digits of a residual.
  reach <- 20
  found <- stats::nlminb(
    c(1 / min(noise$df, student_df[["start"]]), 0), loss,
    lower = c(1 / student_df[["most"]], -reach), upper = c(1 / student_df[["least"]], reach)
  )$par
  noise$df <- 1 / found[[1]]
  noise$log_sigma <- noise$log_sigma + found[[2]]
  noise
}

# Warn of noise that has no Student distribution, so that the intervals fail.
check_student <- function(noise, z, y) {
  held <- abs(z) < stats::qt(0.975, noise$df)
  chance <- stats::pbinom(sum(held), length(held), 0.95)
  if (mean(held) >= student_check[["coverage"]] || chance > student_check[["level"]]) {
    return(invisible())
  }
  counts <- tabulate(match(y, y))
  percent <- round(100 * c(mean(held), max(counts) / length(y)))
  caution(
    "noise", "The 95% intervals of Student noise hold only {percent[[1]]}% of the rows.",
    x = if (percent[[2]] >= 10) "{percent[[2]]}% of them are exactly {y[[which.max(counts)]]}.",
    i = "Make missing codes {.code NA}. Amounts with zeros take {.code family = \"tweedie\"}.",
    i = "For noise whose size varies, give {.arg sigma} a formula."
  )
}
