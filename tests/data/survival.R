# Writes survival.json: Rscript tests/data/survival.R, from the repository's root.
# The tables are those of tests/survival_samples.py.
library(survival)
v <- read.csv("src/bayesift/datasets/veteran.csv")
i <- seq_len(nrow(v)) - 1
v$entry <- floor(v$time * (i %% 4) / 5)
v$month <- ceiling(v$time / 30)
v$early <- as.integer(v$time < 60)
v$set <- i %% 23
v$first <- as.integer(ave(v$time + i / 1000, v$set, FUN = rank) == 1)
terms <- c("trt", "celltype", "karno", "diagtime", "age")
tight <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
cases <- list(
  efron = c("Surv(time, status) ~ 1", "efron"),
  breslow = c("Surv(month, status) ~ 1", "breslow"),
  ties = c("Surv(month, status) ~ strata(prior)", "efron"),
  late = c("Surv(entry, time, status) ~ strata(prior)", "efron"),
  pairs = c("Surv(0 * time + 1, first) ~ strata(set)", "exact"),
  sets = c("Surv(0 * time + 1, early) ~ strata(set)", "exact"),
  large = c("Surv(0 * time + 1, early) ~ strata(prior)", "exact")
)
numbers <- function(x) paste0("[", paste(sprintf("%.12g", x), collapse = ", "), "]")
entry <- function(name, x) sprintf('"%s": %s', name, x)
object <- function(parts) paste0("{\n", paste(parts, collapse = ",\n"), "\n}")
new <- v[c(1, 50, 100), ]
found <- sapply(names(cases), function(name) {
  fit <- function(held, ...) coxph(
    as.formula(paste(c(cases[[name]][1], held), collapse = " + ")), v,
    ties = cases[[name]][2], control = tight, model = TRUE, ...
  )
  subsets <- as.matrix(expand.grid(rep(list(c(FALSE, TRUE)), length(terms))))
  logs <- apply(subsets, 1, function(held) tail(fit(terms[held])$loglik, 1))
  full <- fit(terms)
  parts <- c(
    entry("log_likelihoods", numbers(logs)),
    entry("coefficients", numbers(coef(full))),
    entry("errors", numbers(sqrt(diag(vcov(full)))))
  )
  if (cases[[name]][2] != "exact") {
    curves <- summary(survfit(full, new), times = c(3, 30), extend = TRUE)
    parts <- c(
      parts,
      entry("concordance", numbers(concordance(full)$concordance)),
      entry("survival", numbers(curves$surv)),
      entry("score_squares", numbers(colSums(residuals(full, "score")^2))),
      entry("drift", numbers(cox.zph(fit("karno"), "rank")$table[1, 1]))
    )
  }
  entry(name, object(parts))
})
writeLines(object(found), "tests/data/survival.json")
