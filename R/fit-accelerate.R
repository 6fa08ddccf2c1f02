# Where several models of the noise are fitted in turn, each undoes part of the others' step.
# Anderson's method extrapolates from the last few rounds to where they are heading.

# So many rounds are kept. They are forgotten when a step grows by the second factor, and none is
# extrapolated by more than the third number of times its own length. After so many halvings, a
# step is lost in rounding.
anderson <- c(rounds = 5, growth = 1.5, reach = 10, halvings = 30)

# The next input of a fixed point iteration. Returns the `input`, with the past `outputs` and
# `steps` as columns.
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
  list(
    input = output + jump, size = size, steps = cbind(step, steps), outputs = cbind(output, outputs)
  )
}

# A state whose noise, and whose residuals in `memory$raw`, are those that the next round starts at.
# Scoring overshoots at the sharp edge of a density. So a start is moved back towards the last one
# until it loses no more log likelihood than a change in the penalty could explain.
extrapolate_noise <- function(state, raw, complement, family) {
  n <- length(raw)
  last <- state$memory
  # Residuals count in units of their scale. A search that looks everywhere changes the iteration.
  fresh <- is.null(last) || state$effort == "global"
  if (fresh) {
    leapt <- family$leap(state$noise, raw)
    state$noise <- leapt$noise
    raw <- leapt$raw
  }
  if (fresh) state$yardstick <- exp(state$noise$log_sigma)
  memory <- accelerate(if (!fresh) last, c(raw / state$yardstick, family$pack(state$noise, n)))
  input <- memory$input
  slack <- sum(1 - complement)
  for (halving in 0:anderson[["halvings"]]) {
    noise <- family$unpack(state$noise, input[-seq_len(n)])
    raw <- input[seq_len(n)] * state$yardstick
    loss <- sum(noise$log_sigma - family$log_density(noise, raw * exp(-noise$log_sigma)))
    if (is.null(last) || isTRUE(loss <= last$loss + slack)) break
    input <- (input + c(last$raw / state$yardstick, last$input[-seq_len(n)])) / 2
  }
  memory[c("input", "raw", "loss")] <- list(input, raw, loss)
  replace(state, c("noise", "memory"), list(noise, memory))
}
