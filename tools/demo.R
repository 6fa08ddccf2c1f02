# Installs what is missing, fits the motorcycle data, prints the summary and writes mcycle.png.
# From the top of the checkout: Rscript tools/demo.R

source("tools/install.R")
install_dependencies("MASS")
install_package()

library(basisreg)
fit <- basisreg(accel ~ phi_smooth(times), MASS::mcycle)
print(summary(fit))
picture <- ggplot2::autoplot(fit)
ggplot2::ggsave("mcycle.png", picture, width = 7, height = 4, dpi = 150, bg = "white")
message("\nWrote mcycle.png. To use this installation in R: .libPaths(\".library\")")
