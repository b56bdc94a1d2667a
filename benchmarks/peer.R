# Seconds for one refit by glm, on two thirds of the units, starting from the previous answer.
patients <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
columns <- model.matrix(died ~ . - unit - admitted, patients)
refit <- function(start) {
  rows <- patients$unit %in% sample(levels(patients$unit), 2 * nlevels(patients$unit) / 3)
  glm.fit(columns[rows, ], patients$died[rows], family = binomial(), start = start)$coefficients
}
first <- refit(NULL)
cat(system.time(refit(first))[["elapsed"]])
