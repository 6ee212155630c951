# DomainNet (Peng et al. 2019), for those who have it: 345 classes, 30 pairs.
#   domainpath run --configfile config/domainnet.yaml --config data_dir=/where/it/is
# <data_dir>/domainnet holds the six directories of images and their lists, with lines such as
#   clipart/aircraft_carrier/clipart_001_000018.jpg 0
# Each source is a train list. Each target is a test list, which is adapted to without its labels.

datasets:
  domainnet:
    defaults: {header: false, label_variable: 2}
    clipart_train: "{data_dir}/domainnet/clipart_train.txt"
    clipart_test: "{data_dir}/domainnet/clipart_test.txt"
    infograph_train: "{data_dir}/domainnet/infograph_train.txt"
    infograph_test: "{data_dir}/domainnet/infograph_test.txt"
    painting_train: "{data_dir}/domainnet/painting_train.txt"
    painting_test: "{data_dir}/domainnet/painting_test.txt"
    quickdraw_train: "{data_dir}/domainnet/quickdraw_train.txt"
    quickdraw_test: "{data_dir}/domainnet/quickdraw_test.txt"
    real_train: "{data_dir}/domainnet/real_train.txt"
    real_test: "{data_dir}/domainnet/real_test.txt"
    sketch_train: "{data_dir}/domainnet/sketch_train.txt"
    sketch_test: "{data_dir}/domainnet/sketch_test.txt"

experiments:
  domainnet:
    dataset: domainnet
    pairs:
      - [clipart_train, infograph_test]
      - [clipart_train, painting_test]
      - [clipart_train, quickdraw_test]
      - [clipart_train, real_test]
      - [clipart_train, sketch_test]
      - [infograph_train, clipart_test]
      - [infograph_train, painting_test]
      - [infograph_train, quickdraw_test]
      - [infograph_train, real_test]
      - [infograph_train, sketch_test]
      - [painting_train, clipart_test]
      - [painting_train, infograph_test]
      - [painting_train, quickdraw_test]
      - [painting_train, real_test]
      - [painting_train, sketch_test]
      - [quickdraw_train, clipart_test]
      - [quickdraw_train, infograph_test]
      - [quickdraw_train, painting_test]
      - [quickdraw_train, real_test]
      - [quickdraw_train, sketch_test]
      - [real_train, clipart_test]
      - [real_train, infograph_test]
      - [real_train, painting_test]
      - [real_train, quickdraw_test]
      - [real_train, sketch_test]
      - [sketch_train, clipart_test]
      - [sketch_train, infograph_test]
      - [sketch_train, painting_test]
      - [sketch_train, quickdraw_test]
      - [sketch_train, real_test]
    features: siglip2
    methods: [source_svm, auto]
