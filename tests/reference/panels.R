# Writes data/panel.csv (synthetic) and panels.json: fixest's fits of it and of data/mroz.csv.
library(fixest)
library(jsonlite)
setFixest_notes(FALSE)
set.seed(7)

# People stay for 1 to 8 years, and some move. Firms lie in states. Most teams have one or two rows.
spells <- sample(1:8, 160, TRUE)
person <- rep(seq_along(spells), spells)
n <- length(person)
year <- 2000 + unlist(lapply(spells, function(size) sort(sample(10, size))))
firm <- ifelse(runif(n) < 0.3, sample(40, n, TRUE), sample(40, 160, TRUE)[person])
shock <- rnorm(n)
tax <- rnorm(n) + firm / 40
cost <- rnorm(n)
wind <- rnorm(n)
x <- rnorm(n) + rnorm(160)[person]
z <- rnorm(n) + 0.1 * (year - 2000)
kind <- sample(c("a", "b", "c"), n, TRUE)
price <- tax + 0.5 * cost + 0.3 * x + shock + rnorm(n)
volume <- wind - 0.4 * tax + 0.5 * shock + rnorm(n)
y <- x - 0.5 * z - price + 0.3 * volume + (kind == "b") + rnorm(160)[person] + sin(firm) +
  cos(year) + shock * (1 + abs(x))
panel <- data.frame(
  lapply(data.frame(y, x, z, price, volume, tax, cost, wind, w = runif(n, 0.2, 3)), round, 3),
  person, firm = paste0("f", firm), state = firm %% 9, year, kind,
  region = c("north", "south", "west")[1 + person %% 3], team = sample(420, n, TRUE)
)
panel$z[sample(n, 12)] <- NA
write.csv(panel[sample(n), ], "data/panel.csv", row.names = FALSE, na = "", quote = FALSE)
tables <- list(panel = read.csv("data/panel.csv"), mroz = read.csv("data/mroz.csv"))

fit_case <- function(formula, weights, cov, cluster, table) {
  data <- tables[[table]]
  if (weights) data$weight <- data$w
  vcov <- if (length(cluster)) reformulate(cluster) else switch(cov, classical = "iid", "hetero")
  fit <- suppressWarnings(feols(
    as.formula(gsub("region:year", "region^year", formula)), data,
    weights = if (weights) ~weight, vcov = vcov, ssc = ssc(K.adj = cov != "HC0"), fixef.tol = 1e-11
  ))
  case <- list(
    formula = formula, table = table, weights = weights, cov = cov, cluster = I(cluster),
    names = I(names(coef(fit))), coef = I(unname(coef(fit))), se = I(unname(se(fit))),
    p = I(unname(pvalue(fit))), n = nobs(fit), r2 = unname(r2(fit, "r2")),
    adj_r2 = unname(r2(fit, "ar2")), within_r2 = unname(r2(fit, "wr2"))
  )
  if (isTRUE(fit$is_iv)) {
    tests <- fitstat(fit, c("ivf1", "wh", "sargan"))
    case$tests <- unname(lapply(tests, function(own) if (is.list(own)) c(own$stat, own$p) else c(NA, NA)))
    # fixest's R-squared for iv is that of the fitted columns, and its Sargan test forgets the
    # weights in one sum. So these come from its residuals, by the usual definitions.
    used <- cbind(data[obs(fit), ], e = resid(fit))
    on <- function(right) {
      text <- paste(c(right, if (length(fit$fixef_vars)) paste(fit$fixef_vars, collapse = "+")), collapse = "|")
      feols(as.formula(text), used, weights = if (weights) ~weight, fixef.tol = 1e-11)
    }
    case$r2 <- 1 - fit$ssr / fit$ssr_null
    case$adj_r2 <- 1 - (1 - case$r2) * (nobs(fit) - 1) / (nobs(fit) - fit$nparams)
    if (length(fit$fixef_vars)) case$within_r2 <- 1 - fit$ssr / on("y ~ 1")$ssr
    if (weights && is.list(tests$sargan)) {
      columns <- c(all.vars(fit$fml[[3]]), fit$iv_inst_names)
      statistic <- nobs(fit) * (1 - on(paste("e ~", paste(columns, collapse = "+")))$ssr / fit$ssr)
      case$tests[[length(tests)]] <- c(statistic, pchisq(statistic, tests$sargan$df, lower.tail = FALSE))
    }
    stages <- lapply(fit$iv_first_stage, summary, vcov = vcov, ssc = ssc(K.adj = cov != "HC0"))
    case$first_stage <- lapply(stages, function(own) list(coef = I(unname(coef(own))), se = I(unname(se(own)))))
  }
  case
}

formulas <- c(
  "y ~ x + z | person", "y ~ x + z | person + year", "y ~ x * kind + z | person + firm + year",
  "y ~ x + z | firm + region:year", "y ~ x + z | team + person + year", "y ~ x + z",
  "y ~ x + kind | price ~ tax + cost", "y ~ x + z | firm | price ~ tax",
  "y ~ x + kind | person + year | price + volume ~ tax + cost + wind"
)
errors <- list(
  list("classical", character()), list("HC0", character()), list("HC1", character()),
  list("classical", "person"), list("classical", "state"), list("classical", c("firm", "year")),
  list("classical", c("person", "state", "year"))
)
cases <- list()
for (formula in formulas) for (weights in c(FALSE, TRUE)) for (own in errors) {
  cases[[length(cases) + 1]] <- fit_case(formula, weights, own[[1]], own[[2]], "panel")
}
mroz <- "lwage ~ exper + expersq | educ ~ motheduc + fatheduc"
cases[[length(cases) + 1]] <- fit_case(mroz, FALSE, "classical", character(), "mroz")
write_json(cases, "panels.json", digits = NA, auto_unbox = TRUE, na = "null")
