# Copy to .github/workflows/muster.yml. A pull request gets its plan as a comment, and
# the merge applies that very plan, or nothing. docs/review.md has the roles to make.
name: muster

on:
  pull_request:
    paths: ["muster/**"]
  push:
    branches: [main]
    paths: ["muster/**"]

permissions: {}

env:
  DOCUMENTS: muster
  SET: main

jobs:
  plan:
    # A fork's pull request gets no OIDC token.
    if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    concurrency:
      group: muster-plan-${{ github.event.pull_request.number }}
      cancel-in-progress: true
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install muster
        env:
          VERSION: ${{ vars.MUSTER_VERSION }}
        run: go install "github.com/muster/muster/scripts/muster@$VERSION"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.MUSTER_PLAN_ROLE }}
          role-session-name: github-${{ github.run_id }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan, and comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
        run: |
          code=0
          muster plan -f "$DOCUMENTS" --set "$SET" --prune --out "$RUNNER_TEMP/muster.plan" -o markdown > "$RUNNER_TEMP/comment.md" || code=$?
          if [ ! -s "$RUNNER_TEMP/comment.md" ]; then
            echo "### Muster could not plan; the log of this run says why" > "$RUNNER_TEMP/comment.md"
          fi
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/comment.md" --edit-last --create-if-none
          # 2 means that something would change.
          [ "$code" = 0 ] || [ "$code" = 2 ]
      - uses: actions/upload-artifact@v4
        with:
          name: muster-plan
          path: ${{ runner.temp }}/muster.plan

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    concurrency: muster-apply
    permissions:
      actions: read
      contents: read
      id-token: write
      pull-requests: read
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: stable
          cache: false
      - name: Install muster
        env:
          VERSION: ${{ vars.MUSTER_VERSION }}
        run: go install "github.com/muster/muster/scripts/muster@$VERSION"
      - uses: aws-actions/configure-aws-credentials@v5
        with:
          role-to-assume: ${{ vars.MUSTER_APPLY_ROLE }}
          role-session-name: github-${{ github.run_id }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Apply the plan that was reviewed
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          pull=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" --jq '.[0] // empty | "\(.head.sha) \(.html_url)"')
          if [ -z "$pull" ]; then
            echo "::error::This commit came by no pull request, so it has no reviewed plan."
            exit 1
          fi
          read -r head url <<< "$pull"
          run=$(gh run list --workflow "$GITHUB_WORKFLOW" --commit "$head" --event pull_request --status success --json databaseId --jq '.[0].databaseId // empty')
          if [ -z "$run" ]; then
            echo "::error::The pull request's last commit has no plan that passed."
            exit 1
          fi
          gh run download "$run" --name muster-plan --dir "$RUNNER_TEMP"
          muster apply --plan "$RUNNER_TEMP/muster.plan" -f "$DOCUMENTS" --set "$SET" --note "$url, merged by $GITHUB_ACTOR"
