;; Leiningen only packs src/ into a jar. Storm comes from the cluster, so nothing is downloaded.
(defproject stormrec "0.1.0"
  :description "The stormrec topology's Python components"
  :resource-paths ["_resources"]
  :target-path "_build"
  :source-paths ^:replace []
  :profiles {:base {}}
  :dependencies []
  :jar-exclusions [#"__pycache__"])
