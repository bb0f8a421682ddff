;;; reviewagent.el --- Settings for eglot  -*- lexical-binding: t -*-

;; One server for both: candidates open as diffs, and the decisions are code actions on them.
(with-eval-after-load 'eglot
  (add-to-list 'eglot-server-programs
               '((python-mode python-ts-mode diff-mode) . ("reviewagent" "lsp"))))

(add-hook 'python-base-mode-hook #'eglot-ensure)

;; Apply and undo write to the disk, and so does a change of verdict.
(add-hook 'python-base-mode-hook #'auto-revert-mode)
(add-hook 'diff-mode-hook (lambda () (when buffer-file-name (auto-revert-mode))))
