# VisDA-2017 (Peng et al. 2017), for those who have it: 12 classes, from renderings to photos.
#   domainpath run --configfile config/visda.yaml --config data_dir=/where/it/is
# <data_dir>/visda holds the unpacked train and validation, each with a list with lines such as
#   aeroplane/aeroplane_1363127.jpg 0
# Papers report the mean of the classes' accuracies on this set.

datasets:
  visda:
    defaults: {header: false, label_variable: 2}
    synthetic: "{data_dir}/visda/train/image_list.txt"
    real: "{data_dir}/visda/validation/image_list.txt"

experiments:
  visda:
    dataset: visda
    sources: [synthetic]
    targets: [real]
    features: siglip2
    methods: [source_svm, auto]
