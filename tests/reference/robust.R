# R's answers under robust and clustered covariances, and at the edges of a design.
# Needs fixest, sandwich, lmtest, car and jsonlite. It reads the file that awkward.R writes.
d <- read.csv("data/awkward.csv", stringsAsFactors = TRUE)
d <- d[!is.na(d$z) & d$w > 0, ]
d$five <- d$site %% 5
results <- list()

for (cluster in c("five", "site")) for (weighted in c(FALSE, TRUE)) {
  fit <- fixest::feols(y ~ x + z + g, d, cluster = cluster, weights = d$w^weighted)
  joint <- fixest::wald(fit, "^g", print = FALSE)
  results[[paste0("fixest_", cluster, if (weighted) "_weighted")]] <- list(
    se = unname(fixest::se(fit)), p = unname(fixest::pvalue(fit)),
    conf_int = unname(as.matrix(confint(fit))), wald_f = joint$stat,
    df = fixest::degrees_freedom(fit, "t")
  )
}

covariances <- list(
  HC1 = function(fit) sandwich::vcovHC(fit, "HC1"), HC3 = function(fit) sandwich::vcovHC(fit, "HC3"),
  site = function(fit) sandwich::vcovCL(fit, d$site, "HC1")
)
for (name in names(covariances)) {
  large <- lm(y ~ x * g + z, d, weights = w)
  curve <- lm(y ~ x + I(x^2) + I(x^3), d, weights = w)
  wald <- function(small, large) lmtest::waldtest(small, large, vcov = covariances[[name]](large))
  table <- car::Anova(large, vcov. = covariances[[name]](large))
  results[[name]] <- list(
    nested_f = wald(lm(y ~ x + z, d, weights = w), large)$F[2],
    curve_f = wald(lm(y ~ x, d, weights = w), curve)$F[2],
    anova_f = head(table$F, -1), anova_p = head(table$`Pr(>F)`, -1)
  )
}

# A row that has a level to itself bears on no other coefficient, so the fit without it is the oracle.
shared <- droplevels(d[ave(d$y, d$many, FUN = length) > 1, ])
results$without_singletons <- lapply(c(HC0 = "HC0", HC2 = "HC2", HC3 = "HC3"), function(type) {
  sqrt(sandwich::vcovHC(lm(y ~ x + many, shared), type)["x", "x"])
})

fit <- lm(y ~ x, d, weights = 1 / x^2)
results$weighted_prediction <- unname(
  predict(fit, data.frame(x = c(30, 70)), interval = "prediction", weights = 1 / c(30, 70)^2)
)
fit <- lm(I(100 * log(y + 10)) ~ x, d)
results$delta_method <- car::deltaMethod(fit, "exp((a + 60 * b) / 100) - 10", parameterNames = c("a", "b"))$SE
results$durbin_watson_p <- lmtest::dwtest(y ~ x + g * z, data = d[order(d$g, d$x), ], alternative = "two.sided", exact = FALSE)$p.value
results$anscombe <- list(x = anscombe$x4, y = anscombe$y4)

jsonlite::write_json(results, "robust.json", auto_unbox = TRUE, digits = I(15), pretty = FALSE)
