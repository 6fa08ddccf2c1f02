test_that("each integration works in a new process, whichever package loads first", {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_if_not(dir.exists(file.path(find.package("basisreg"), "Meta")), "basisreg is not installed")
  wanted <- c("emmeans", if (getRversion() >= "4.4") "marginaleffects", "parsnip")
  others <- Filter(function(name) nzchar(system.file(package = name)), wanted)
  skip_if(length(others) == 0, "No package to integrate with is installed")
  use <- function(packages) {
    for (name in packages) library(name, character.only = TRUE)
    formula <- dist ~ phi_gauss(speed)
    fit <- basisreg(formula, cars)
    at <- data.frame(speed = 12)
    c(
      if ("emmeans" %in% packages) predict(emmeans::ref_grid(fit, at = at)),
      if ("marginaleffects" %in% packages) marginaleffects::predictions(fit, at)$estimate,
      if ("parsnip" %in% packages) {
        engine <- parsnip::set_engine(parsnip::linear_reg(), "basisreg")
        predict(parsnip::fit(engine, formula, cars), at)$.pred
      }
    )
  }
  expected <- predict(basisreg(dist ~ phi_gauss(speed), cars), data.frame(speed = 12))[[1]]
  for (packages in list(c("basisreg", others), c(others, "basisreg"))) {
    expect_equal(unname(callr::r(use, list(packages))), rep(expected, length(others)))
  }
})

test_that("unloading takes back our hooks and our class, and leaves those of others", {
  skip_on_cran()
  skip_if_not_installed("callr")
  skip_if_not(dir.exists(file.path(find.package("basisreg"), "Meta")), "basisreg is not installed")
  found <- callr::r(function() {
    event <- packageEvent("parsnip", "onLoad")
    setHook(event, identity)
    loadNamespace("basisreg")
    options(marginaleffects_model_classes = c("other", "basisreg"))
    count <- length(getHook(event))
    unloadNamespace("basisreg")
    kept <- identical(getHook(event), list(identity))
    list(count, kept, getOption("marginaleffects_model_classes"))
  })
  expect_equal(found, list(2, TRUE, "other"))
})
