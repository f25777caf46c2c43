# The sentiment CNN on film reviews, intact and under noise, with one file for each class.
#
# The data is the sentence polarity dataset v1.0 (Pang and Lee 2005): rt-polaritydata.tar.gz, from
# cs.cornell.edu/people/pabo/movie-review-data.
model:
  architecture: text_cnn
  train:
    data:
      files: [$ERODE_DATA/rt-polarity/rt-polarity.neg, $ERODE_DATA/rt-polarity/rt-polarity.pos]
      encoding: latin-1
    seeds: [1, 2, 3]
grid:
  method: gaussian_noise
  sigma: [0.01, 0.1, 1]
  seeds: [1, 2, 3]
evaluate:
  - classification: {}
