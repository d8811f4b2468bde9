"""The logs of Caffe and its forks: training, `caffe test`, `caffe time` and classification."""
