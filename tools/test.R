# Installs what is missing and runs the tests. The exit status is 0 only if they all pass.
# From the top of the checkout: Rscript tools/test.R [--all] [--installed] [pattern]
#   --all        install the suggested packages too, so that no integration is skipped
#   --installed  test the basisreg that R_LIBS already holds, and install nothing
#   pattern      run only the test files whose names match

arguments <- commandArgs(trailingOnly = TRUE)
pattern <- setdiff(arguments, c("--all", "--installed"))
whole <- "--all" %in% arguments

if (!"--installed" %in% arguments) {
  source("tools/install.R")
  install_dependencies(c("MASS", "testthat (>= 3.1.6)", "withr"), suggested = whole)
  install_package()
}

Sys.setenv(NOT_CRAN = "true")
results <- as.data.frame(testthat::test_dir(
  "tests/testthat",
  filter = if (length(pattern) > 0) paste(pattern, collapse = "|"),
  reporter = testthat::SummaryReporter$new(show_praise = FALSE),
  package = "basisreg", load_package = "installed", stop_on_failure = FALSE
))
passed <- sum(results$passed)
failed <- sum(results$failed, results$error)
skips <- Filter(function(one) inherits(one, "expectation_skip"), do.call(c, results$result))
reasons <- table(sub("^Reason: ", "", vapply(skips, conditionMessage, "")))
cat(sprintf("Skipped %d: %s\n", reasons, names(reasons)), sep = "")
if (length(skips) > 0 && !whole) cat("--all installs the missing packages.\n")
cat(sprintf("%d passed, %d failed, %d skipped\n", passed, failed, sum(results$skipped)))
quit(status = as.integer(failed > 0 || passed == 0))
