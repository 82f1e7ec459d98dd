# Rscript scam.R FOLDER ROWS COLUMNS FAMILY: fit a rising curve of each column to FOLDER's first
# ROWS rows, write its predictions of the others there, and print its best time and its version.
suppressMessages(library(scam))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
numbers <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)
training <- seq_len(as.integer(arguments[2]))
table <- as.data.frame(matrix(numbers("X"), ncol = as.integer(arguments[3])))
formula <- reformulate(sprintf('s(%s, bs = "mpi")', names(table)), "y")
table$y <- numbers("y")
rows <- table[training, ]

# Of its two optimisers, the default is the faster only for a single curve.
optimizer <- if (ncol(table) > 2) "efs" else "bfgs"

times <- c()
while (sum(times) < 1 || (length(times) < 3 && sum(times) < 4)) {
  start <- Sys.time()
  fit <- scam(formula, get(arguments[4])(), rows, optimizer = optimizer)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.double(predict(fit, table[-training, ], type = "response")), place("predictions"))
cat(min(times), as.character(packageVersion("scam")))
