skip_if_not_installed("knitr")

knit_summary <- function(fit) {
  text <- knitr::knit(text = c("```{r, echo = FALSE}", "summary(fit)", "```"), quiet = TRUE)
  strsplit(text, "\n")[[1]]
}

test_that("a summary becomes tables, with the numbers of the fit", {
  fit <- basisreg(mpg ~ phi_gauss(wt, width = 1) + hp * qsec, mtcars)
  lines <- knit_summary(fit)
  expect_false(any(startsWith(lines, "##")))
  expect_length(grep("^\\|:-", lines), 3)
  cells <- strsplit(grep("^\\|hp ", lines, value = TRUE), "|", fixed = TRUE)[[1]]
  expected <- unname(summary(fit)$coefficients["hp", ])
  expect_equal(as.double(cells[3:6]), expected, tolerance = 1e-3)
  expect_match(lines, "width.*fixed", all = FALSE)
  expect_match(lines, "R-squared", all = FALSE)
  expect_match(lines, "mpg \\~ phi\\_gauss(wt, width = 1) + hp \\* qsec", fixed = TRUE, all = FALSE)
})

test_that("tables with no rows are left out", {
  expect_length(grep("^\\|:-", knit_summary(basisreg(dist ~ 1, cars))), 1)
  expect_length(grep("^\\|:-", knit_summary(basisreg(dist ~ 0 + phi_gp(speed), cars))), 2)
})
