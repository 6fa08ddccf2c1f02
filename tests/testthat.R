library(testthat)
library(basisreg)

test_check("basisreg")
