# Office-Home (Venkateswara et al. 2017), for those who have it: 65 classes, 12 pairs.
#   domainpath run --configfile config/office_home.yaml --config data_dir=/where/it/is
# <data_dir>/office_home holds the four directories of images and a list for each, with lines such as
#   Real World/Alarm_Clock/00001.jpg 0
# If the images are elsewhere, add root: under defaults.

datasets:
  office_home:
    defaults: {header: false, label_variable: 2}
    art: "{data_dir}/office_home/Art.txt"
    clipart: "{data_dir}/office_home/Clipart.txt"
    product: "{data_dir}/office_home/Product.txt"
    real_world: "{data_dir}/office_home/Real_World.txt"

experiments:
  office_home:
    dataset: office_home
    sources: &domains [art, clipart, product, real_world]
    targets: *domains
    features: siglip2
    methods: [source_svm, auto]
