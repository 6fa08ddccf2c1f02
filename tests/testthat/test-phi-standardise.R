skip_if_not_installed("Matrix")

# The same rows with sparse and with dense inputs, one of which lies far from zero.
twin_data <- function(p, n = 40) {
  x <- outer(seq_len(n), seq_len(p), function(i, j) sin(i * j + j^2) * ((i + j^2) %% 7 == 0))
  x[, 2] <- 1e9 + 100 * cos(seq_len(n))
  x[5, 4] <- NA
  dense <- data.frame(z = seq_len(n) / n, g = gl(3, 1, n), w = seq_len(n) %% 9)
  dense$y <- 3 * rowSums(x[, -(2:4)]) / sqrt(p) + dense$z + 0.2 * sin(37 * seq_len(n)^2)
  sparse <- dense
  dense$x <- x
  sparse$x <- Matrix::Matrix(x, sparse = TRUE)
  list(dense = dense, sparse = sparse)
}

test_that("a sparse matrix gives the results of the dense one, primal or dual", {
  for (p in c(8, 300)) {
    twins <- twin_data(p)
    fits <- lapply(twins, function(d) {
      basisreg(y ~ z + phi_linear(x, g), d, weights = w, subset = z > 0.03, lambda = p / 4)
    })
    expect_s4_class(fits$sparse$frame$columns$x, "dgCMatrix")
    expect_equal(confint(fits$sparse), confint(fits$dense))
    expect_equal(criteria(fits$sparse), criteria(fits$dense))
    wanted <- predict(fits$dense, twins$dense[3:9, ], interval = "confidence")
    expect_true(is.na(wanted[["5", "fit"]]))
    for (fit in fits) {
      saved <- unserialize(serialize(fit, NULL))
      for (d in twins) expect_equal(predict(saved, d[3:9, ], interval = "confidence"), wanted)
    }
  }
})

test_that("any class of sparse matrix serves, and bad values are named", {
  x <- Matrix::bandSparse(30, k = 0:2, symmetric = TRUE)
  y <- sin(1:30 / 3)
  for (x in list(x, Matrix::Diagonal(30), methods::as(x * 2, "TsparseMatrix"))) {
    expect_equal(
      unname(coef(basisreg(y ~ phi_linear(x), lambda = 2))),
      unname(coef(basisreg(y ~ phi_linear(as.matrix(x) + 0), lambda = 2)))
    )
  }
  x <- Matrix::sparseMatrix(1:30, 1:30, x = replace(1:30, 7, Inf))
  expect_error(basisreg(y ~ phi_linear(x)), "x7.*Inf", class = "basisreg_error")
})

test_that("rows are tied only if they agree in every column", {
  x <- Matrix::sparseMatrix(1:30, 2 * c(1:28, 1:2), x = 1, dims = c(30, 400))
  for (x in list(x, as.matrix(x))) {
    expect_equal(which(duplicated(cpp_hash_rows(list(tie_key(x)), 30))), 29:30)
  }
})

test_that("a wide sparse matrix is never made dense", {
  d <- twin_data(300)$sparse
  home <- asNamespace("basisreg")
  suppressMessages(trace("as_dense", quote(stop("made dense")), where = home, print = FALSE))
  on.exit(suppressMessages(untrace("as_dense", where = home)))
  fit <- basisreg(y ~ phi_linear(x), d)
  expect_equal(predict(fit, d[6:9, ], se.fit = TRUE)$fit, fitted(fit)[5:8])
  expect_true(all(is.finite(confint(fit))))
})
