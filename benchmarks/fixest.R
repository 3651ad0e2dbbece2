# Reads a table, and then fits each formula that comes on standard input and prints its slopes.
suppressMessages(library(fixest))
setFixest_nthreads(2)
setFixest_notes(FALSE)
table <- read.csv(commandArgs(TRUE)[1])
input <- file("stdin", "r")
cat("ready\n")
while (length(formula <- readLines(input, 1))) {
  cat(format(coef(feols(as.formula(formula), table, vcov = "iid")), digits = 17), "\n")
  flush(stdout())
}
