"""Plain values that Paddle's modules hold."""

newaxis = None

# Job schedulers look for these in the logs of a run that has failed.
AADIFF_ERROR = "PaddleRecall error(101): AAdiff"
LOSS_NAN_ERROR = "PaddleRecall error(102): LossNan"
LOSS_INF_ERROR = "PaddleRecall error(104): LossInf"
