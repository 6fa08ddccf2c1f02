# Runs the property tests on many random cases, with the basisreg that is installed.
# From the top of the checkout: Rscript tools/properties.R [first seed] [last seed]

seeds <- as.integer(c(commandArgs(trailingOnly = TRUE), NA, NA)[1:2])
seeds <- seq(max(1, seeds[[1]], na.rm = TRUE), if (is.na(seeds[[2]])) 10000 else seeds[[2]])

library(basisreg)
invisible(testthat::source_test_helpers("tests/testthat", globalenv()))

worst <- vapply(seeds, function(seed) {
  errors <- tryCatch(property_errors(random_case(seed)), error = function(error) {
    stats::setNames(Inf, conditionMessage(error))
  })
  if (max(errors) > 1e-8) message("Case ", seed, ": ", names(which.max(errors)), " ", max(errors))
  max(errors)
}, 0)
cat(sum(worst <= 1e-8), "of", length(worst), "cases agree to 1e-8 times their condition number\n")
cat("The worst is", max(worst), "\n")
quit(status = as.integer(any(worst > 1e-8)))
