# From laboratory photos of leaves (PlantVillage) to field photos (PlantDoc): 15 classes. The first run downloads both.
#   domainpath run --configfile config/plants.yaml

x-plants: &plants {dataset: plants, features: siglip2}

datasets:
  plants:
    names:  # a source without images
      classes:
        [apple leaf with rust, apple leaf with scab, corn leaf with blight, corn leaf with rust,
         grape leaf with black rot, healthy apple leaf, healthy blueberry leaf, healthy grape leaf, healthy peach leaf,
         healthy raspberry leaf, healthy strawberry leaf, potato leaf with late blight, squash leaf with powdery mildew,
         tomato leaf with septoria spot, tomato leaf with yellow curl virus]

experiments:
  plants_images_and_names: {<<: *plants, pairs: [[lab, field]], methods: [zero_shot, source_svm, sidl, auto]}
  plants_names_alone: {<<: *plants, pairs: [[names, field]], methods: [zero_shot, auto]}
  plants_five_scenarios: {<<: *plants, pairs: [[lab, field]], scenarios: true, trials: 4, measure_shift: false}
