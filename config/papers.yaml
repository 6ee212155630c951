# The tables and figures of Ni et al. 2013 and Saenko et al. 2010:
#   snakemake --cores all --configfile config/papers.yaml
# Figures under "published" are quoted from the papers, in the order of the pairs.
# docs/results.md says where the data and protocols differ from theirs.

keep_intermediates: false

datasets:
  # For a full-resolution copy of PIE, replace the two "defaults": see docs/datasets.md.
  pie_pose:
    defaults: &pie {benchmark: pie32, path: ., where: {session: lights_off}}
    c27: {where: {pose: c27}}
    c05: {where: {pose: c05}}
    c29: {where: {pose: c29}}
    c11: {where: {pose: c11}, optional: true}
    c37: {where: {pose: c37}, optional: true}
  pie_blur:
    defaults:  # the source has the even flashes and the targets the odd, so both are lit from all sides
      <<: *pie
      where: {session: lights_off, pose: c27, label: 1..34, light: [3, 5, 7, 9, 11, 13, 15, 17, 19, 21]}
    sharp: {where: {light: [2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22]}}
    sigma_3: {blur: {sigma: 3}}
    sigma_4: {blur: {sigma: 4}}
    motion_9: {blur: {length: 9, angle: 135}}
    motion_11: {blur: {length: 11, angle: 45}}
  # Not public. Those who have it: a subfolder for each of the 17 instances, in both.
  office_instances:
    amazonINS: {path: "{data_dir}/office_instances/amazonINS", optional: true}
    dslrINS: {path: "{data_dir}/office_instances/dslrINS", optional: true}

methods:
  # The plain classifiers get what the papers' methods get: each domain's z-scores, and no refusals.
  source_knn: &plain {normalize: zscore, unknowns: none}
  source_svm: *plain
  pooled_svm: *plain
  target_knn: *plain
  knn_same_domain: &knn {<<: *plain, method: source_knn}
  knn_other_subjects: *knn
  lpq: {<<: *knn, distance: chi2, normalize: none}  # these two adapt nothing, as in the paper
  albedo: {<<: *knn, normalize: none}
  sidl_still: {method: sidl, max_steps: 0}  # the same pipeline without the path
  ksvd_codes: {method: ksvd}
  gfk_pls: {method: gfk, source_subspace: pls}
  asymm_zero: {method: asymm, prior: zero}  # as the paper writes it; asymm follows the authors' code
  symm_both: {method: symm, gallery: both}  # the labelled target images join the gallery
  asymm_both: {method: asymm, gallery: both}

x-pose: &pose
  dataset: pie_pose
  pairs: [[c27, c11], [c27, c29], [c27, c05], [c27, c37]]
  features: pixels
  source_labels_where: {light: 11}
  test_where: {light: 11}
  measure_shift: false
  keep_models: false
x-blur: &blur
  dataset: pie_blur
  sources: [sharp]
  targets: [sigma_3, sigma_4, motion_9, motion_11]
  measure_shift: false
  keep_models: false
x-table2:
  - &table2
    ksvd: [40.29, 25.59, 42.35, 30.59]
    sgf: [70.88, 60.29, 72.35, 67.94]
    gfk: [78.53, 77.65, 82.35, 77.65]
    sidl: [80.29, 77.94, 85.88, 81.18]
  - &table2_lpq {lpq: [66.47, 32.94, 73.82, 62.06]}
  - &table2_albedo {albedo: [50.88, 36.76, 60.88, 45.88]}
x-objects: &objects
  pairs: [[caltech, amazon], [caltech, dslr], [amazon, caltech], [amazon, webcam],
          [webcam, caltech], [webcam, amazon], [dslr, amazon], [dslr, webcam]]
  trials: 20
  share_stages: true
  keep_models: false
  baseline: sidl_still
  settings: {power: 0.5}
  methods: [source_knn, source_svm, ksvd, sgf, gfk, gfk_pls, sidl, sidl_still]
x-few-labels: &few_labels
  target_labels: 3
  methods: [source_knn, source_svm, pooled_svm, ksvd, sgf, gfk, gfk_pls, sidl, sidl_still]
  measure_shift: false
x-gong: &gong {dataset: office_caltech_surf, splits: public}
x-raw: &raw
  dataset: office_caltech_images
  features: {kind: surf, learn_from: amazon}
  source_labels: {amazon: 20, caltech: 8, dslr: 8, webcam: 8}
x-table3:
  - &unsupervised
    ksvd: [20.5, 19.8, 20.2, 16.9, 13.2, 14.2, 14.3, 46.8]
    sgf: [36.8, 32.6, 35.3, 31.0, 21.7, 27.5, 32.0, 66.0]
    gfk_pls: [40.4, 41.1, 37.9, 35.7, 29.3, 35.5, 36.1, 79.1]
    sidl: [45.4, 42.3, 40.4, 37.9, 36.3, 38.3, 39.1, 86.2]
  - &semi_supervised
    ksvd: [31.2, 34.6, 25.2, 42.7, 23.4, 32.9, 31.2, 49.9]
    sgf: [40.2, 36.6, 37.7, 37.9, 29.2, 38.2, 39.2, 69.5]
    gfk_pls: [46.1, 55.0, 39.6, 56.9, 32.8, 46.2, 46.2, 80.2]
    sidl: [50.0, 57.1, 41.5, 57.8, 40.6, 51.5, 50.3, 87.8]
x-table4: &table4 [9.78, 8.25, 9.78, 9.03, 8.96, 9.03, 8.13, 9.60]
x-office: &office
  trials: 10
  source_labels: {amazon: 20, dslr: 8, webcam: 8}
  target_labels: 3
  settings: {normalize: unit}
  methods: [source_knn, source_svm, target_knn, itml_pooled, itml_target, asymm, asymm_zero, symm]
  measure_shift: false
  keep_models: false
# The authors' features get the authors' settings. From the images, these did better: see docs/metrics.md.
x-office-raw: &office_raw
  dataset: office31_images
  features: {kind: surf, learn_from: amazon, threshold: 1}
  settings: &tuned {normalize: unit, power: 0.5, width: 0.7, percentile: 0}
x-tuned-knn: &tuned_knn {normalize: unit, power: 0.5}
x-apart: &objects_apart  # as in the authors' code: no object is both trained and tested on
  source_labels_where: {instance: 1..3}
  target_labels_where: {instance: 1}
  test_where: {instance: 4..5}
x-same-domain: &same_domain {methods: [knn_same_domain], target_labels: none}
x-table1: &table1
  source_knn: [14, 25]
  target_knn: [20, 23]
  itml_pooled: [18, 23]
  itml_target: [23, 28]
  asymm: [25, 30]
  asymm_zero: [25, 30]
  symm: [27, 31]
x-new: &new_categories
  source_labels: 20
  target_labels: 10
  methods: [source_knn, source_svm, itml_pooled, asymm, asymm_zero, symm]
x-table2-new: &table2_new {source_knn: 37, itml_pooled: 38, asymm: 53, asymm_zero: 53, symm: 49}

experiments:
  ni_table1:
    <<: *pose
    trials: 5  # the labels are fixed, so only the seeds vary
    methods: [source_knn, source_svm, {ksvd: {compare: reconstructions}}, ksvd_codes, sgf, gfk, sidl, sidl_still]
    baseline: sidl_still
    published:
      table: &ni1 "Ni et al., Table 1: pose"
      method: sidl
      accuracy:
        ksvd: [48.5, 76.5, 80.9, 57.4]
        ksvd_codes: [48.5, 76.5, 80.9, 57.4]
        sgf: [58.8, 89.7, 89.7, 72.1]
        gfk: [63.2, 92.7, 92.7, 76.5]
        sidl: [76.5, 98.5, 98.5, 88.2]
  ni_table1_light_field:  # half of the subjects are the generic set, and the others are told apart
    <<: *pose
    learn_classes: 34
    target_labels: all
    target_labels_where: {light: 11}
    methods: [light_field, knn_other_subjects]
    published: {table: *ni1, accuracy: {light_field: [78.0, 91.0, 93.0, 89.0]}}

  ni_table2:
    <<: *blur
    features: pixels
    trials: 5
    methods: [source_knn, source_svm, ksvd, sgf, gfk, sidl, sidl_still]
    baseline: sidl_still
    published: {table: &ni2 "Ni et al., Table 2: blur and light", method: sidl, accuracy: *table2}
  ni_table2_lpq:
    {<<: *blur, features: lpq, methods: [lpq], published: {table: *ni2, accuracy: *table2_lpq}}
  ni_table2_albedo:
    {<<: *blur, features: albedo, methods: [albedo], published: {table: *ni2, accuracy: *table2_albedo}}

  ni_table3_gong:
    <<: [*objects, *gong]
    methods: [source_knn, source_svm, ksvd, sgf, {gfk: {power: 1}}, gfk_pls, sidl, sidl_still]  # gfk as Gong et al. ran it
    published:
      table: "Ni et al., Tables 3 and 4: no target labels, Gong's features"
      method: sidl
      accuracy: {<<: *unsupervised, gfk: [36.9, 35.2, 35.6, 34.4, 27.2, 31.1, 32.5, 74.9]}  # gfk: Gong et al.
      qds: *table4
  ni_table3_gong_semi:
    <<: [*few_labels, *objects, *gong]
    published: {table: "Ni et al., Table 3: three target labels, Gong's features", method: sidl, accuracy: *semi_supervised}
  ni_table3_images:
    <<: [*objects, *raw]
    published:
      table: "Ni et al., Tables 3 and 4: no target labels, from the images"
      method: sidl
      accuracy: *unsupervised
      qds: *table4
  ni_table3_images_semi:
    <<: [*few_labels, *objects, *raw]
    published: {table: "Ni et al., Table 3: three target labels, from the images", method: sidl, accuracy: *semi_supervised}

  saenko_table1_features:
    <<: [*office, *objects_apart]
    dataset: office31_surf
    pairs: [[webcam, dslr], [dslr, webcam]]
    published: {table: &s1f "Saenko et al., Table 1: the authors' features", method: symm, accuracy: *table1}
  saenko_table1_features_no_shift:
    <<: [*same_domain, *office, *objects_apart]
    dataset: office31_surf
    pairs: [[webcam, webcam], [dslr, dslr]]
    published: {table: *s1f, accuracy: {knn_same_domain: [34, 31]}}
  saenko_table1_images:
    <<: [*office_raw, *office, *objects_apart]
    pairs: [[webcam, dslr], [dslr, webcam]]
    published: {table: &s1 "Saenko et al., Table 1: from the images", method: symm, accuracy: *table1}
  saenko_table1_images_no_shift:
    <<: [*same_domain, *office_raw, *office, *objects_apart]
    settings: *tuned_knn
    pairs: [[webcam, webcam], [dslr, dslr]]
    published: {table: *s1, accuracy: {knn_same_domain: [34, 31]}}
  saenko_table1_amazon:  # the paper's figures in this row fit random splits
    <<: [*office_raw, *office]
    pairs: [[amazon, webcam]]
    split_by: null
    methods: &amazon_methods
      [source_knn, source_svm, target_knn, itml_pooled, itml_target, asymm, asymm_zero, symm, asymm_both, symm_both]
    published:
      table: &s1a "Saenko et al., Table 1: amazon to webcam from the images, random splits"
      method: symm
      accuracy: {source_knn: 3, target_knn: 43, itml_pooled: 41, itml_target: 43, asymm: 48, asymm_zero: 48, symm: 44}
  saenko_table1_amazon_no_shift:
    <<: [*same_domain, *office_raw, *office]
    settings: *tuned_knn
    pairs: [[amazon, amazon]]
    published: {table: *s1a, accuracy: {knn_same_domain: 33}}
  saenko_table1_amazon_apart:
    <<: [*office_raw, *office]
    pairs: [[amazon, webcam]]
    target_labels_where: {instance: 1}
    test_where: {instance: 4..5}
    methods: *amazon_methods
    published: {table: "Saenko et al., Table 1: amazon to webcam from the images, objects kept apart", method: symm}

  saenko_table2_features:
    <<: [*new_categories, *office]
    settings: {normalize: unit, slack: 1}
    dataset: office31_surf
    pairs: [[webcam, dslr]]
    learn_classes: 15
    correspondences: public
    published: {table: "Saenko et al., Table 2: new categories, the authors' features", method: symm, accuracy: *table2_new}
  saenko_table2_images:
    <<: [*new_categories, *office_raw, *office]
    settings: {<<: *tuned, slack: 1}
    pairs: [[webcam, dslr]]
    learn_classes: 15
    correspondences: public
    published: {table: &s2 "Saenko et al., Table 2: new categories, from the images", method: symm, accuracy: *table2_new}
  saenko_table2_instances:
    <<: [*new_categories, *office]
    settings: {normalize: unit, slack: 1}
    dataset: office_instances
    pairs: [[amazonINS, dslrINS]]
    features: surf
    learn_classes: 8
    published: {table: *s2, method: symm, accuracy: {source_knn: 23, itml_pooled: 25, asymm: 30, asymm_zero: 30, symm: 25}}

  saenko_figure1:
    dataset: office31_images
    features: {kind: surf, threshold: 1000}
    pairs: [[amazon, amazon], [amazon, dslr]]
    trials: 5
    share_stages: true
    source_labels: 0.8
    methods: [{source_svm: {normalize: unit, power: 0.5}}, nbnn]
    measure_shift: false
    keep_models: false
    published: {table: "Saenko et al., Figure 1b: within and across domains"}
