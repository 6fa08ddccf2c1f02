# A worker of testthat's reads the helpers before R has attached its default packages.
library(stats)
