title: spacy-nerstack
description: Train, score and package the taggers; reproduce the papers and the benchmark.

# Override after the folder: spacy project run all . --vars.corpus conll2002-es
vars:
  # sample, conll2002-es, conll2002-nl, nerkor, szeged, wnut17, conll2000, meddocan, references,
  # snips, cluener or litbank.
  corpus: sample
  # A folder that holds the corpora's files, to use instead of downloading them.
  mirror: ""
  # For train-own: your annotation file or folder, and its language.
  files: data
  lang: xx
  # For train-own and package: joint, ner, stack or hmm.
  model: joint
  # For the benchmark's rows with vectors: a folder with es_core_news_md and nl_core_news_md.
  pipelines: ""

directories: [corpus, training, metrics, packages]

workflows:
  all: [fetch, convert, train, package, evaluate]
  paper: [paper-stacking, paper-joint]
  benchmark: [compare, applied, little-data, nested, scaling, commands, robustness, annotation-curves, whole-texts, wrong-labels, masking, http-load, encoder, distillation]

commands:
  - name: fetch
    help: Get and verify the chosen corpus, and copy the configs with its language set.
    script:
      - >-
        python -m spacy nerstack fetch ${vars.corpus} corpus/${vars.corpus}
        --mirror "${vars.mirror}" --configs configs

  - name: convert
    help: Turn the corpus into .spacy files, and give its configs a tokenizer that suits it.
    script:
      - python -m benchmarks.convert corpus/${vars.corpus}
    deps:
      - corpus/${vars.corpus}/configs
      - corpus/${vars.corpus}/train
      - corpus/${vars.corpus}/dev
      - corpus/${vars.corpus}/test
    outputs:
      - corpus/${vars.corpus}/train.spacy
      - corpus/${vars.corpus}/dev.spacy
      - corpus/${vars.corpus}/test.spacy

  - name: train
    help: Train each of the four configs with `spacy train`, and record the time it takes.
    script:
      - >-
        python -m benchmarks.process metrics/${vars.corpus}/hmm-training.json
        -m spacy train corpus/${vars.corpus}/configs/hmm.cfg --output training/${vars.corpus}/hmm
        --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy
      - >-
        python -m benchmarks.process metrics/${vars.corpus}/stack-training.json
        -m spacy train corpus/${vars.corpus}/configs/stack.cfg --output training/${vars.corpus}/stack
        --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy
      - >-
        python -m benchmarks.process metrics/${vars.corpus}/ner-training.json
        -m spacy train corpus/${vars.corpus}/configs/ner.cfg --output training/${vars.corpus}/ner
        --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy
      - >-
        python -m benchmarks.process metrics/${vars.corpus}/joint-training.json
        -m spacy train corpus/${vars.corpus}/configs/joint.cfg --output training/${vars.corpus}/joint
        --paths.train corpus/${vars.corpus}/train.spacy --paths.dev corpus/${vars.corpus}/dev.spacy
    deps:
      - corpus/${vars.corpus}/configs
      - corpus/${vars.corpus}/train.spacy
      - corpus/${vars.corpus}/dev.spacy
    outputs:
      - training/${vars.corpus}/hmm/model-best
      - training/${vars.corpus}/stack/model-best
      - training/${vars.corpus}/ner/model-best
      - training/${vars.corpus}/joint/model-best
      - metrics/${vars.corpus}/hmm-training.json
      - metrics/${vars.corpus}/stack-training.json
      - metrics/${vars.corpus}/ner-training.json
      - metrics/${vars.corpus}/joint-training.json

  - name: package
    help: Make the chosen model a folder that pip can install.
    script:
      - >-
        python -m spacy package training/${vars.corpus}/${vars.model}/model-best packages
        --name nerstack_${vars.model} --build none --force
    deps:
      - training/${vars.corpus}/${vars.model}/model-best

  - name: evaluate
    help: Score and time the four models on the test set, in one table.
    script:
      - python -m benchmarks.overview ${vars.corpus}
    deps:
      - corpus/${vars.corpus}/test.spacy
      - training/${vars.corpus}

  - name: train-own
    help: Train the chosen model on your own files, and score it by cross-validation.
    script:
      - >-
        python -m spacy nerstack train "${vars.files}" --lang ${vars.lang}
        --model ${vars.model} --output training/own

  - name: paper-stacking
    help: The tables and plots of Troyano et al.
    script:
      - python -m benchmarks.paper_stacking --mirror "${vars.mirror}" --output metrics/paper

  - name: paper-joint
    help: The tables of Móra and Vincze.
    script:
      - python -m benchmarks.paper_joint --mirror "${vars.mirror}" --output metrics/paper

  - name: compare
    help: Our configs beside spaCy, CRFsuite and NLTK. Needs the `peers` extra and over an hour.
    script:
      - python -m benchmarks.compare --mirror "${vars.mirror}" --pipelines "${vars.pipelines}"

  - name: applied
    help: Tasks other than news, from raw text, beside spaCy and CRFsuite. Needs both extras.
    script:
      - python -m benchmarks.applied --mirror "${vars.mirror}"

  - name: little-data
    help: 20 and 50 texts of those tasks without a dev set, with and without embeddings.
    script:
      - python -m benchmarks.little_data --mirror "${vars.mirror}"

  - name: nested
    help: Nested entities on LitBank, beside spancat. Needs the `encoder` extra.
    script:
      - python -m benchmarks.nested --mirror "${vars.mirror}"

  - name: scaling
    help: Cost by corpus size, labels, Doc length and cores.
    script:
      - python -m benchmarks.scaling --mirror "${vars.mirror}"

  - name: commands
    help: The time of each command, on small and large inputs. Needs the `encoder` extra.
    script:
      - python -m benchmarks.commands --mirror "${vars.mirror}"

  - name: robustness
    help: Accuracy on untidy text and from incomplete annotation.
    script:
      - python -m benchmarks.robustness --mirror "${vars.mirror}"

  - name: annotation-curves
    help: Simulated annotation with `suggest` against random choice. Needs the `encoder` extra.
    script:
      - python -m benchmarks.annotation_curves --mirror "${vars.mirror}" --output metrics/annotation

  - name: whole-texts
    help: The same for whole texts, and for a first batch without a model.
    script:
      - python -m benchmarks.whole_texts --mirror "${vars.mirror}"

  - name: wrong-labels
    help: How many corrupted labels `audit` finds.
    script:
      - python -m benchmarks.wrong_labels --mirror "${vars.mirror}"

  - name: masking
    help: What `redact` leaves readable, and whether its recall holds.
    script:
      - python -m benchmarks.masking --mirror "${vars.mirror}"

  - name: http-load
    help: Requests a second and latency of `serve`, beside spaCy's `ner`. Needs the `serve` extra.
    script:
      - python -m benchmarks.http_load --mirror "${vars.mirror}"

  - name: encoder
    help: The encoder and its student beside their peers. Needs both extras, PyTorch and transformers.
    script:
      - python -m benchmarks.encoder --mirror "${vars.mirror}"

  - name: distillation
    help: Students beside their teachers, and the cost of 20 million words. Needs the `encoder` extra.
    script:
      - python -m benchmarks.distillation --mirror "${vars.mirror}" --pipelines "${vars.pipelines}"
