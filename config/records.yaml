# auto, with its defaults, beside the usual baselines on the same features, on the benchmarks that the field keeps
# records for.
#   snakemake --cores all --configfile config/records.yaml
# Figures under "published" are quoted: the best mean that we found for each benchmark.

datasets:
  pie_pose:
    defaults: {benchmark: pie32, path: ., where: {session: lights_off}}
    c27: {where: {pose: c27}}
    c05: {where: {pose: c05}}
    c29: {where: {pose: c29}}

methods:
  linear_probe: {method: source_svm}
  svm_zscore: {method: source_svm, normalize: zscore, unknowns: none}
  knn_zscore: {method: source_knn, normalize: zscore, unknowns: none}

x-methods: &methods
  [source_svm, source_knn, svm_zscore, knn_zscore, coral, subspace_alignment, tca, optimal_transport, selftrain, auto]
x-run: &run {methods: *methods, measure_shift: false, keep_models: false}
x-office31: &office31
  <<: *run
  dataset: office31_images
  sources: &three [amazon, dslr, webcam]
  targets: *three
  features: dinov2
x-pacs: &pacs
  <<: *run
  dataset: pacs
  sources: &styles [art_painting, cartoon, photo, sketch]
  targets: *styles
  features: dinov2
x-grocery: &grocery {<<: *run, dataset: grocery, pairs: [[catalog, shop]], features: dinov2}
x-plants: &plants {<<: *run, dataset: plants, pairs: [[lab, field]], features: dinov2}
x-siglip2: &siglip2 {features: siglip2, methods: [zero_shot, linear_probe, sidl, auto]}
x-siglip2-labels: &siglip2_labels  # symm needs target labels
  {features: siglip2, methods: [zero_shot, pooled_svm, sidl, symm, auto], target_labels: 3, trials: 3, split_by: null}
x-scenarios: &scenarios {features: siglip2, methods: [zero_shot, auto], scenarios: true, trials: 4}
x-refusing: &refusing {methods: [source_svm, auto]}
x-office-caltech: &office_caltech
  sources: &four [amazon, caltech, dslr, webcam]
  targets: *four
  <<: *run

experiments:
  surf_all_labels:
    <<: *office_caltech
    dataset: office_caltech_surf
    published: {table: "Office-Caltech, Gong's SURF, all source labels (PACET)", accuracy: {auto: 54.2}}
  surf_public_splits:
    <<: *office_caltech
    dataset: office_caltech_surf
    splits: public
    trials: 20
    share_stages: true
    methods: [source_svm, svm_zscore, selftrain, auto]
    published: {table: "Office-Caltech, Gong's SURF, public splits (DICE)", accuracy: {auto: 46.1}}
  surf_three_labels:
    dataset: office_caltech_surf
    pairs: [[caltech, amazon], [caltech, dslr], [amazon, caltech], [amazon, webcam],
            [webcam, caltech], [webcam, amazon], [dslr, amazon], [dslr, webcam]]
    splits: public
    trials: 20
    target_labels: 3
    share_stages: true
    methods: [pooled_svm, selftrain, auto]
    measure_shift: false
    published: {table: "Office-Caltech, Gong's SURF, three target labels (Ni et al.)", accuracy: {auto: 54.6}}
  pie_poses:
    dataset: pie32
    sources: &poses [c05, c07, c09, c27, c29]
    targets: *poses
    features: pixels
    <<: *run
    published: {table: "PIE pixels, 20 pose pairs (DICE)", accuracy: {auto: 84.7}}
  pie_one_label:
    dataset: pie_pose
    sources: [c27]
    targets: [c05, c29]
    features: pixels
    source_labels_where: {light: 11}
    test_where: {light: 11}
    <<: *run
    published: {table: "PIE, one labelled image of each subject (Ni et al.)", accuracy: {auto: [98.5, 98.5]}}
  office_caltech_dinov2:
    <<: *office_caltech
    dataset: office_caltech_images
    features: dinov2
    published: {table: "Office-Caltech, DINOv2-small (PACET on DeCAF6)", accuracy: {auto: 93.5}}
  office31_dinov2:
    <<: *office31
    published: {table: "Office-31, frozen DINOv2-small (PMTrans, a fine-tuned ViT-B)", accuracy: {auto: 95.0}}
  digits:
    <<: *run
    dataset: usps_mnist
    pairs: [[usps, mnist], [mnist, usps]]
    published: {table: "USPS and MNIST"}
  pacs:
    <<: *pacs
    published: {table: "PACS, DINOv2-small"}
  grocery:
    <<: *grocery
    published: {table: "Grocery, one catalogue image a class, DINOv2-small"}
  plants:
    <<: *plants
    published: {table: "Plants, laboratory to field, DINOv2-small"}

  # On the same SigLIP2 embeddings. The network may have seen these public images in training.
  office31_siglip2: {<<: [*siglip2, *office31], published: {table: "Office-31, SigLIP2 (PMTrans, fine-tuned)", accuracy: {auto: 95.0}}}
  pacs_siglip2: {<<: [*siglip2, *pacs], published: {table: "PACS, SigLIP2"}}
  grocery_siglip2: {<<: [*siglip2, *grocery], published: {table: "Grocery, SigLIP2"}}
  grocery_described_siglip2:
    {<<: [*siglip2, *grocery], dataset: grocery_described, published: {table: "Grocery with descriptions, SigLIP2"}}
  plants_siglip2: {<<: [*siglip2, *plants], published: {table: "Plants, SigLIP2"}}
  office31_siglip2_labels: {<<: [*siglip2_labels, *office31], published: {table: "Office-31, SigLIP2, three target labels"}}
  pacs_siglip2_labels: {<<: [*siglip2_labels, *pacs], published: {table: "PACS, SigLIP2, three target labels"}}
  grocery_siglip2_labels: {<<: [*siglip2_labels, *grocery], published: {table: "Grocery, SigLIP2, three target labels"}}
  plants_siglip2_labels: {<<: [*siglip2_labels, *plants], published: {table: "Plants, SigLIP2, three target labels"}}

  # The five scenarios of unknown and absent classes, with four seeds each.
  office31_scenarios: {<<: [*scenarios, *office31], published: {table: "Office-31, five scenarios", measure: open_accuracy}}
  pacs_scenarios: {<<: [*scenarios, *pacs], published: {table: "PACS, five scenarios", measure: open_accuracy}}
  grocery_scenarios: {<<: [*scenarios, *grocery], published: {table: "Grocery, five scenarios", measure: open_accuracy}}
  plants_scenarios: {<<: [*scenarios, *plants], published: {table: "Plants, five scenarios", measure: open_accuracy}}

  # With refusals. Quoted: the best on frozen CLIP-L in the result files of UniOOD (szubing/uniood).
  office31_10_10_11:
    <<: [*refusing, *office31]
    class_split: 10/10/11
    published: {table: "Office-31 10/10/11, H-score (UniOOD)", measure: h_score, accuracy: {auto: 94.7}}
  office31_10_0_21:
    <<: [*refusing, *office31]
    class_split: 10/0/21
    published: {table: "Office-31 10/0/21, H-score (UniOOD)", measure: h_score, accuracy: {auto: 96.5}}
  office31_closed:
    <<: [*refusing, *office31]
    published: {table: "Office-31, a refusal as an error (UniOOD)", measure: open_accuracy, accuracy: {auto: 84.7}}
  pacs_4_1_2:
    <<: [*refusing, *pacs]
    class_split: 4/1/2
    published: {table: "PACS 4/1/2, H-score", measure: h_score}
  pacs_closed:
    <<: [*refusing, *pacs]
    published: {table: "PACS, a refusal as an error", measure: open_accuracy}
  grocery_closed:
    <<: [*refusing, *grocery]
    published: {table: "Grocery, a refusal as an error", measure: open_accuracy}

  # Learning curves: 5% of the target is labelled in five rounds, as suggested or at random.
  office31_active: {<<: *office31, methods: [auto], active: {budget: 0.05, rounds: 5}}
  grocery_active: {<<: *grocery, methods: [auto], active: {budget: 0.05, rounds: 5}}
