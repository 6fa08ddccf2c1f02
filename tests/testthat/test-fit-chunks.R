# Sorted, so that each chunk has part of the range and of the levels; with empty ones and a hole.
awkward_chunks <- function(d) {
  d <- d[order(d$g, d$x), ]
  d$g <- as.character(d$g)
  c(list(d[0, ]), split(d, cut(seq_len(nrow(d)), 5)), list(NULL))
}

test_that("a chunked fit equals the one in memory", {
  d <- noisy_curve(6000)
  d$z[[5]] <- NA
  withr::local_options(basisreg.held = 2000)
  models <- list(
    y ~ phi_gauss(x) + g + v, y ~ phi_gauss(x) + phi_sigmoid(z) + offset(v),
    y ~ phi_gauss(x, z) + g, y ~ phi_gauss(x, by = g) + g, y ~ g * v,
    y ~ phi_linear(x, z, g) + phi_fourier(x, 1), y ~ phi_poly(x, 4, raw = TRUE)
  )
  for (model in models) {
    chunked <- basisreg_chunks(model, awkward_chunks(d), weights = w, subset = v < 2)
    whole <- basisreg(model, d, weights = w, subset = v < 2)
    expect_same_predictions(chunked, whole, d[6:99, ], 1e-6)
    expect_equal(nobs(chunked), nobs(whole))
  }
})

test_that("two worker processes give the same fit", {
  skip_if_not_installed("future")
  d <- noisy_curve(6000)
  chunks <- awkward_chunks(d)
  withr::local_options(basisreg.held = 2000)
  parent <- Sys.getpid()
  read <- function(i) if (Sys.getpid() == parent) stop("Not on a worker") else chunks[[i]]
  old <- future::plan(future::multisession, workers = 2)
  withr::defer(future::plan(old))
  model <- y ~ phi_gauss(x) + g + v
  expect_same_predictions(basisreg_chunks(model, 1:7, read), basisreg(model, d), d, 1e-6)
  expect_refused(basisreg_chunks(model, c(2, 3, 99), read), "Chunk 3")
})

test_that("chunks come from files and from a database", {
  skip_if_not_installed("RSQLite")
  d <- noisy_curve(3000)
  model <- y ~ phi_gauss(x) + g
  files <- file.path(withr::local_tempdir(), paste0(1:3, ".csv"))
  for (i in 1:3) utils::write.csv(d[as.integer(d$g) == i, ], files[[i]], row.names = FALSE)
  expect_same_predictions(
    basisreg_chunks(model, files, utils::read.csv), basisreg(model, d), d, 1e-6
  )
  db <- withr::local_db_connection(DBI::dbConnect(RSQLite::SQLite()))
  DBI::dbWriteTable(db, "d", d)
  read <- function(g) DBI::dbGetQuery(db, "SELECT * FROM d WHERE g = ?", list(g))
  expect_same_predictions(basisreg_chunks(model, letters[1:4], read), basisreg(model, d), d, 1e-6)
})

test_that("a chunk that fails is named, and none is skipped", {
  d <- wiggle()
  model <- y ~ phi_gauss(x)
  expect_refused(basisreg_chunks(model, list(a = d, b = d["y"])), "Chunk 2 \\(b\\)")
  expect_refused(basisreg_chunks(model, list(d, transform(d, x = "0,5"))), "Chunk 2")
  expect_refused(
    basisreg_chunks(model, c("a", "b"), function(name) stop("Gone")), "Chunk 1 \\(a\\)"
  )
  readings <- 0
  withr::local_options(basisreg.held = 10)
  expect_refused(
    basisreg_chunks(model, 1, function(i) d[-(1:(readings <<- readings + 1)), ]), "same"
  )
})

test_that("a column that one file types differently gets the right fit, or that file's name", {
  d <- transform(noisy_curve(300), sex = rep(c("F", "M"), 150))
  files <- file.path(withr::local_tempdir(), paste0(c("a", "b", "c"), ".csv"))
  fit <- function(odd, name, value, ...) {
    d[[name]][100 * odd - 0:99] <- value
    Map(utils::write.csv, split(d, gl(3, 100)), files)
    list(basisreg_chunks(..., chunks = files, read = utils::read.csv), lm(..1, d))
  }
  for (odd in c(1, 3)) {
    expect_refused(fit(odd, "sex", "F", y ~ x + sex), basename(files[[odd]]))
    expect_refused(fit(odd, "sex", "F", y ~ x, subset = sex == "F"), basename(files[[odd]]))
    expect_refused(fit(odd, "x", "n/a", y ~ x), basename(files[[odd]]))
    for (blank in c("sex", "x")) {
      both <- fit(odd, blank, NA, y ~ x + sex)
      expect_close(coef(both[[1]]), coef(both[[2]]))
    }
  }
  later <- basisreg_chunks(y ~ x, split(d, d$sex), subset = sex == "M")
  expect_close(coef(later), coef(lm(y ~ x, d, subset = sex == "M")))
})

test_that("anova() and drop1() give the tables of a fit in memory", {
  d <- transform(noisy_curve(600), yes = y > median(y))
  chunked <- function(...) basisreg_chunks(..., chunks = split(d, d$g))
  same <- function(a, b, tolerance = 1e-6) {
    expect_equal(as.matrix(a), as.matrix(b), tolerance = tolerance)
  }
  plain <- y ~ g * v + x
  same(anova(chunked(plain)), anova(lm(plain, d)))
  same(drop1(chunked(plain), test = "F"), drop1(lm(plain, d), test = "F"))
  same(anova(chunked(y ~ x), chunked(plain)), anova(lm(y ~ x, d), lm(plain, d)))
  curves <- y ~ phi_smooth(x) + phi_smooth(z) + g + v
  same(anova(chunked(curves)), anova(basisreg(curves, d)))
  same(drop1(chunked(curves)), drop1(basisreg(curves, d)))
  fewer <- y ~ phi_smooth(x) + g + v
  same(anova(chunked(fewer), chunked(curves)), anova(basisreg(fewer, d), basisreg(curves, d)))
  binary <- yes ~ phi_smooth(x) + g
  whole <- basisreg(binary, d, family = binomial)
  same(drop1(chunked(binary, family = binomial)), drop1(whole), 1e-3)
  same(
    anova(chunked(yes ~ x, family = binomial), chunked(yes ~ x + g, family = binomial)),
    anova(glm(yes ~ x, binomial, d), glm(yes ~ x + g, binomial, d), test = "Chisq")
  )
  expect_refused(anova(chunked(y ~ x), chunked(curves)), "not nested")
  expect_refused(anova(chunked(y ~ x), basisreg_chunks(plain, list(d[-1, ]))), "other rows")
})

test_that("what needs all rows at once is refused", {
  chunks <- list(wiggle())
  for (model in c(y ~ phi_gp(x), y ~ phi_net(x), y ~ phi_poly(x), y ~ phi_gauss(scale(x)))) {
    expect_refused(basisreg_chunks(model, chunks), "all rows at once")
  }
  expect_refused(basisreg_chunks(y ~ x, chunks, select = "kfold"), "all rows at once")
  expect_refused(basisreg_chunks(y ~ x, chunks, noise = "student"), "all rows at once")
  expect_refused(residuals(basisreg_chunks(y ~ x, chunks)), "does not keep")
})

test_that("weights, subsets and variables that depend on other rows are refused", {
  d <- transform(noisy_curve(300), w = rep(c(1, 100), c(200, 100)), id = rep(1:150, 2))
  chunks <- split(d, d$w)
  expect_refused(basisreg_chunks(y ~ x, chunks, weights = w / sum(w)), "weights = w/sum")
  expect_refused(basisreg_chunks(y ~ x, chunks, weights = w / mean(w)), "other rows")
  expect_refused(basisreg_chunks(y ~ x, chunks, subset = x > median(x)), "subset")
  expect_refused(basisreg_chunks(y ~ x, chunks, subset = !duplicated(id)), "subset")
  expect_refused(basisreg_chunks(y ~ x, chunks, subset = 1:50), "row numbers")
  expect_refused(basisreg_chunks(y ~ x + I(w / max(w)), chunks), "other rows")
  total <- sum(d$w)
  expect_close(
    coef(basisreg_chunks(y ~ x, chunks, weights = w / total, subset = g %in% c("a", "b"))),
    coef(lm(y ~ x, d, weights = w, subset = g %in% c("a", "b"))), 1e-10
  )
})

test_that("workers of a cluster read as this process does", {
  skip_if_not_installed("future")
  skip_if_not_installed("data.table")
  parts <- lapply(1:2, function(i) data.table::data.table(noisy_curve(60, i), id = rep(1:30, 2)))
  # These stand in the workspace, which a worker does not have.
  read <- function(d) {
    basisreg_shift <- basisreg_shift + 1
    transform(unique(d, by = "id"), x = basisreg_shift + x * attr(basisreg_settings, "unit"))
  }
  environment(read) <- globalenv()
  rlang::local_bindings(
    basisreg_shift = 2, basisreg_settings = structure(list(), unit = 10), .env = globalenv()
  )
  here <- basisreg_chunks(y ~ x, parts, read)
  expect_equal(nobs(here), 60)
  cluster <- parallel::makePSOCKcluster(2)
  withr::defer(parallel::stopCluster(cluster))
  old <- future::plan(future::cluster, workers = cluster)
  withr::defer(future::plan(old))
  expect_identical(coef(basisreg_chunks(y ~ x, parts, read)), coef(here))
})

test_that("a formula's functions keep all that they use", {
  settings <- structure(list(), unit = 10)
  shift <- 2
  moved <- function(x) {
    shift <- shift + 1
    shift + x * attr(settings, "unit")
  }
  fit <- basisreg(dist ~ moved(speed), cars)
  expect_close(predict(fit, cars), fitted(lm(dist ~ speed, cars)), 1e-10)
})
