package <- "quantreg"
suppressMessages(library(quantreg))

terms <- cbind(1, X)
level <- numbers("quantile")

# Frisch-Newton with preprocessing, the quickest of its exact methods on these rows.
run <- function() rq.fit(terms, y, tau = level, method = "pfn")

answer <- function(fit) list(chosen = fit$coefficients, path = fit$coefficients)
