# Prediction error on real data, against peers and published results.

source("bench/common.R")

#' The RMSE of ten-fold cross-validation, on folds that are the same for every model
#' @param d (data frame) The data, with the response in `y`.
#' @param forecast (function) Takes training rows and test rows, and predicts the latter.
cross_validate <- function(d, forecast) {
  set.seed(1)
  fold <- sample(rep_len(1:10, nrow(d)))
  errors <- lapply(1:10, function(k) {
    d$y[fold == k] - c(suppressWarnings(forecast(d[fold != k, ], d[fold == k, ])))
  })
  rms(unlist(errors))
}

#' Our default additive fit against that of gam by REML
#' @param d (data frame) The response, then the inputs.
against_gam <- function(d) {
  d <- stats::na.omit(stats::setNames(data.frame(d), c("y", paste0("x", seq_len(ncol(d) - 1)))))
  each <- function(term) stats::reformulate(sprintf(term, names(d)[-1]), "y")
  ours <- cross_validate(d, function(train, test) {
    predict(basisreg(each("phi_gauss(%s)"), train), test)
  })
  gam <- cross_validate(d, function(train, test) {
    predict(mgcv::gam(each("s(%s)"), data = train, method = "REML"), test)
  })
  c(rows = nrow(d), ours = ours, gam = gam, ratio = ours / gam)
}

#' A network against the best of five starts of nnet, with its size and decay chosen in hindsight
#' @param d (data frame) The response, then the inputs.
against_nnet <- function(d) {
  d <- data.frame(y = d[[1]], scale(d[-1]))
  nnet <- function(units, decay) {
    cross_validate(d, function(train, test) {
      y <- scale(train$y)
      starts <- replicate(5, simplify = FALSE, {
        nnet::nnet(train[-1], y,
          size = units, decay = decay, linout = TRUE, maxit = 500, trace = FALSE
        )
      })
      best <- starts[[which.min(vapply(starts, `[[`, 0, "value"))]]
      predict(best, test[-1]) * sd(train$y) + mean(train$y)
    })
  }
  peers <- outer(c(4, 8), c(0.01, 0.1), Vectorize(nnet))
  ours <- cross_validate(d, function(train, test) predict(basisreg(y ~ phi_net(.), train), test))
  c(ours = ours, nnet_best = min(peers), nnet_median = stats::median(peers))
}

parts <- list(
  one_input = function() {
    table <- tabulate_by(fun = against_gam, list(
      mcycle = MASS::mcycle[c("accel", "times")], cars = cars[c("dist", "speed")],
      faithful = faithful[c("waiting", "eruptions")], GAGurine = MASS::GAGurine[c("GAG", "Age")],
      Boston_lstat = MASS::Boston[c("medv", "lstat")],
      Boston_crim = MASS::Boston[c("medv", "crim")],
      Boston_dis = MASS::Boston[c("nox", "dis")], airquality = airquality[c("Ozone", "Wind")],
      wtloss = MASS::wtloss[c("Weight", "Days")], mtcars = mtcars[c("mpg", "hp")]
    ))
    rbind(table, list("median", NA, NA, NA, stats::median(table$ratio)))
  },
  additive = function() {
    tabulate_by(fun = against_gam, list(
      Boston = MASS::Boston[c("medv", "lstat", "rm", "dis", "nox")],
      airquality = airquality[c("Ozone", "Solar.R", "Wind", "Temp")],
      quakes = quakes[c("stations", "mag", "depth", "long")]
    ))
  },
  network = function() {
    tabulate_by(fun = against_nnet, list(
      Boston = MASS::Boston[c(14, 1:13)], quakes = quakes[c("depth", "lat", "long", "mag")]
    ))
  }
)

public_parts <- list(
  spectra = function() {
    d <- read_public("gasoline.csv.gz")
    names(d)[[1]] <- "y"
    ours <- function(select) {
      cross_validate(d, function(train, test) {
        predict(basisreg(y ~ phi_linear(.), train, select = select), test)
      })
    }
    glmnet <- cross_validate(d, function(train, test) {
      fit <- glmnet::cv.glmnet(as.matrix(train[-1]), train$y, alpha = 0)
      predict(fit, as.matrix(test[-1]), s = "lambda.min")
    })
    data.frame(case = "gasoline", reml = ours("reml"), loo = ours("loo"), cv.glmnet = glmnet)
  },
  uci = function() {
    # The exact process of Yang, Wilson, Smola and Song, "A la Carte", AISTATS 2015.
    published <- c(servo = 0.28, yacht = 0.16, energy = 0.46, concrete = 4.95)
    table <- tabulate_by(stats::setNames(nm = names(published)), function(name) {
      d <- read_public(file.path("uci", name, "data.csv.gz"), header = FALSE)
      names(d)[[ncol(d)]] <- "y"
      masks <- read_public(file.path("uci", name, "test_mask.csv.gz"), header = FALSE)
      seconds <- system.time(errors <- vapply(masks, function(mask) {
        fit <- basisreg(y ~ phi_gp(., kernel = c("gaussian", "matern32")), d[mask == 0, ])
        rms(d$y[mask == 1] - predict(fit, d[mask == 1, ]))
      }, 0))[["elapsed"]]
      c(seconds_per_fit = seconds / 10, ours = mean(errors), published = published[[name]])
    })
    table$ratio <- table$ours / table$published
    rbind(table, list("geometric mean", NA, NA, NA, exp(mean(log(table$ratio)))))
  },
  uci_network = function() {
    tabulate_by(stats::setNames(nm = c("servo", "yacht", "energy", "concrete")), function(name) {
      against_nnet(rev(read_public(file.path("uci", name, "data.csv.gz"), header = FALSE)))
    })
  }
)

if (!nzchar(Sys.getenv("BASISREG_SHARED"))) {
  message("BASISREG_SHARED is not set, so the spectra and the UCI sets are left out.")
  public_parts <- NULL
}
run_parts(c(parts, public_parts))
