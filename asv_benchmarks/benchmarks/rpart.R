# Rscript rpart.R TABLE.csv KINDS TRAINING_ROWS
# KINDS has an n or a c for each column: numbers or categories. The classes of the column "target" are 0, 1, ...
# Prints the number of leaves, and then a line for each later row: its quantity, or each class's probability.
library(rpart)
arguments <- commandArgs(trailingOnly = TRUE)
classes <- unname(c(n = "numeric", c = "factor")[strsplit(arguments[2], "")[[1]]])
table <- read.csv(arguments[1], colClasses = classes, na.strings = "")
training <- seq_len(as.integer(arguments[3]))

tree <- rpart(target ~ ., table[training, ], xval = 0)
predictions <- predict(tree, table[-training, ])
if (is.factor(table$target)) {
  predictions <- predictions[, order(as.integer(colnames(predictions)))]
}
cat(sum(tree$frame$var == "<leaf>"), "\n")
write.table(predictions, row.names = FALSE, col.names = FALSE)
