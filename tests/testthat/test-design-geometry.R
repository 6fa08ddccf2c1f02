located_cars <- function() {
  skip_if_not_installed("sf")
  d <- data.frame(mtcars[c("mpg", "wt", "hp")], east = 1:32, north = 0)
  d$wt[[3]] <- NA
  located <- sf::st_as_sf(d, coords = c("east", "north"), crs = 4326)
  sf::st_set_geometry(located, "place")
}

test_that("the geometry of sf data is no variable, unless it is named", {
  d <- located_cars()
  plain <- sf::st_drop_geometry(d)
  for (formula in c(mpg ~ ., mpg ~ phi_linear(.))) {
    expect_close(coef(basisreg(formula, d)), coef(basisreg(formula, plain)))
  }
  expect_close(coef(basisreg(mpg ~ . - place, d)), coef(lm(mpg ~ ., plain)))
  named <- basisreg(mpg ~ sf::st_coordinates(place)[, 1], d)
  expect_close(predict(named, d[1:2, ]), fitted(lm(plain$mpg ~ seq_len(32)))[1:2])
})

test_that("augment() keeps the geometry of each row", {
  d <- located_cars()
  east <- function(table) unname(sf::st_coordinates(table)[, 1])
  fit <- basisreg(mpg ~ wt, d, subset = hp > 90)
  found <- augment(fit)
  expect_s3_class(found, "sf")
  expect_identical(sf::st_crs(found), sf::st_crs(d))
  expect_close(east(found), setdiff(which(d$hp > 90), 3))
  expect_close(found$.fitted, fitted(fit))
  expect_close(east(augment(fit, newdata = d[5:3, ])), 5:3)
  expect_false(inherits(augment(fit, newdata = mtcars), "sf"))
  expect_close(east(augment(basisreg(cbind(mpg, hp) ~ wt, d), d)), rep(1:32, 2))
  expect_named(augment(basisreg(mpg > 20 ~ hp, d, family = "multinomial"))[0], "place")
})
