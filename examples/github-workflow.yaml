# Copy this to .github/workflows/. It posts the gate's verdict on each pull request, and keeps the JUnit file.
name: Model gate

on: pull_request

permissions:
  contents: read
  pull-requests: write

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"

      # In another repository, give the path or the Git address of your copy of Scoreline.
      - run: pip install .

      - name: Check the model
        run: >-
          scoreline check classification examples/predictions.csv request=@examples/gate.yaml
          output=gate.md output=gate.xml

      # The steps below also run when the check did not pass.
      - name: Show the verdict
        if: ${{ !cancelled() && hashFiles('gate.md') != '' }}
        run: cat gate.md >> "$GITHUB_STEP_SUMMARY"

      - name: Keep the JUnit file
        if: ${{ !cancelled() && hashFiles('gate.xml') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: gate
          path: gate.xml

      # The token of a pull request from a fork cannot comment.
      - name: Post the verdict
        if: ${{ !cancelled() && hashFiles('gate.md') != '' && !github.event.pull_request.head.repo.fork }}
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
        run: gh pr comment "$NUMBER" --body-file gate.md --edit-last --create-if-none
