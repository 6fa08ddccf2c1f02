# Where several models of the noise are fitted in turn, each undoes part of the others' step.
# Anderson's method extrapolates from the last few rounds to where they are heading.

# So many rounds are kept. They are forgotten when a step grows by the second factor, and none is
# extrapolated by more than the third number of times its own length.
anderson <- c(rounds = 5, growth = 1.5, reach = 10)

#' The next input of a fixed point iteration
#' @param memory (list or `NULL`) The last result of this.
#' @param output (double) What the last input led to.
#' @return The `input`, with the past `outputs` and `steps` as columns.
#' @noRd
accelerate <- function(memory, output) {
  if (length(memory$input) != length(output)) {
    return(list(input = output))
  }
  step <- output - memory$input
  size <- sqrt(sum(step^2))
  kept <- if (size < anderson[["growth"]] * (memory$size %||% 0)) {
    seq_len(min(ncol(memory$steps), anderson[["rounds"]]))
  }
  steps <- memory$steps[, kept, drop = FALSE]
  outputs <- memory$outputs[, kept, drop = FALSE]
  jump <- 0
  if (length(kept) > 0) {
    shares <- qr.coef(qr(steps - step), -step)
    jump <- c((outputs - output) %*% replace(shares, is.na(shares), 0))
    jump <- jump * min(1, anderson[["reach"]] * size / sqrt(sum(jump^2)), na.rm = TRUE)
  }
  list(input = output + jump, size = size, steps = cbind(step, steps), outputs = cbind(output, outputs))
}
