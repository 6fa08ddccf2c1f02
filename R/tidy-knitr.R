# knitr passes the chunk's options through `...`.

#' @exportS3Method knitr::knit_print
knit_print.summary.basisreg <- function(x, ..., # nolint: object_name_linter.
                                        digits = max(3, getOption("digits") - 3)) {
  values <- shown_coefficients(x)
  coefficients <- data.frame(coefficient = as.character(rownames(values)))
  for (name in colnames(values)) {
    show <- if (startsWith(name, "Pr(")) format.pval else format
    coefficients[[name]] <- show(values[, name], digits = digits)
  }
  lines <- c(
    "", "**Basis function regression**", "", paste("-", escape_markdown(x$header)), "",
    markdown_table(x$title, coefficients, paste0("l", strrep("r", ncol(values)))),
    markdown_table("Terms, each given the others", format_tests(x, digits), "llrrr"),
    markdown_table("Settings", format_settings(x$settings, digits), "llrl"),
    paste("-", escape_markdown(summary_footer(x, digits))), ""
  )
  knitr::asis_output(paste0(lines, "\n", collapse = ""))
}

# The lines of a Markdown table under a title, if it has rows.
markdown_table <- function(title, table, align) {
  if (nrow(table) > 0) {
    cells <- vapply(table, function(text) escape_markdown(trimws(text)), character(nrow(table)))
    cells <- matrix(cells, nrow(table), dimnames = list(NULL, escape_markdown(names(table))))
    c(paste0("**", title, "**"), "", knitr::kable(cells, "pipe", align = align), "")
  }
}

# Protect text from being read as Markdown. `knitr::kable()` protects the bar itself.
escape_markdown <- function(text) gsub("([][\\\\`*_~^$<>@&\"'])", "\\\\\\1", text)
