# Rscript mgcv.R FOLDER ROWS COLUMNS FAMILY THREADS: fit an additive model to FOLDER's first ROWS
# rows, write its predictions of the others there, and print its best time and its version.
suppressMessages(library(mgcv))
arguments <- commandArgs(trailingOnly = TRUE)
place <- function(name) file.path(arguments[1], name)
numbers <- function(name) readBin(place(name), "double", file.size(place(name)) / 8)
training <- seq_len(as.integer(arguments[2]))
table <- as.data.frame(matrix(numbers("X"), ncol = as.integer(arguments[3])))
formula <- reformulate(sprintf('s(%s, bs = "cr", k = 20)', names(table)), "y")
table$y <- numbers("y")
rows <- table[training, ]

times <- c()
while (sum(times) < 1 || (length(times) < 3 && sum(times) < 4)) {
  start <- Sys.time()
  fit <- bam(formula, arguments[4], rows, discrete = TRUE, nthreads = as.integer(arguments[5]))
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(as.double(predict(fit, table[-training, ], type = "response")), place("predictions"))
cat(min(times), as.character(packageVersion("mgcv")))
