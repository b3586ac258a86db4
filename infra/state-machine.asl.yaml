Comment: >-
  One run of an agent, one pass over the incidents that are waiting, or one reply in Slack. The state holds ids and
  counters alone. The conversation is in DynamoDB, and every task can safely run twice.
StartAt: Run?
TimeoutSeconds: 14400
States:
  Run?:
    Type: Choice
    Choices:
      - {Variable: $.lease, IsPresent: true, Next: Gather}
      - {Variable: $.slack_request, IsPresent: true, Next: Respond}
    Default: Brief

  # A question or rating from Slack, or the answer to such a question once its run has ended.
  Respond:
    Type: Task
    Resource: ${DeliverFunctionArn}
    Retry:
      - {ErrorEquals: [DeliveryPendingError], IntervalSeconds: 2, BackoffRate: 3, MaxDelaySeconds: 300, MaxAttempts: 7}
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: RespondWithFailure}]
    End: true

  RespondWithFailure:
    Type: Task
    Resource: ${DeliverFunctionArn}
    Retry:
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 2, JitterStrategy: FULL}
    End: true

  # Alarms that got no run wait for the rest of their storm, are grouped by cause, and each incident gets its run.
  # What a pass leaves undone stays due, and the next tick starts another.
  Gather:
    Type: Wait
    SecondsPath: $.pause
    Next: Group

  Group:
    Type: Task
    Resource: ${BriefFunctionArn}
    Retry:
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 20, MaxAttempts: 6, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 2, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Notify}]
    Next: Notify

  Notify:
    Type: Task
    Resource: ${DeliverFunctionArn}
    Retry:
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 20, MaxAttempts: 6, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 2, JitterStrategy: FULL}
    End: true

  Brief:
    Type: Task
    Resource: ${BriefFunctionArn}
    # Each task repeats these, because CloudFormation resolves no YAML alias in a definition.
    Retry:
      # A storm has used up a quota. Queue here for about an hour, since waiting costs nothing.
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Failed}]
    Next: Round

  Round:
    Type: Task
    Resource: ${RoundFunctionArn}
    Parameters: {run_id.$: $.run_id, step.$: $.step, call: round}
    Retry:
      # About a minute and a half, so that a model outage is reported quickly.
      - {ErrorEquals: [ModelBusyError], IntervalSeconds: 1, BackoffRate: 2, MaxDelaySeconds: 60, MaxAttempts: 8, JitterStrategy: FULL}
      - {ErrorEquals: [ModelQueueError, Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Failed}]
    Next: Next?

  Next?:
    Type: Choice
    Choices:
      - {Variable: $.status, StringEquals: concluded, Next: Concluded}
      - {Variable: $.status, StringEquals: exhausted, Next: Exhausted}
      - {Variable: $.status, StringEquals: failed, Next: Failed}
      - {Variable: $.status, StringEquals: cancelled, Next: Deliver}
      - {Variable: $.status, StringEquals: skipped, Next: Deliver}
      - {Variable: $.stopped_early, BooleanEquals: true, Next: Remind}
      - {Variable: $.rounds, NumericLessThanPath: $.max_rounds, Next: Round}
    Default: FinalCall

  # The two closing calls. Each allows one correction: the run then stays running, and returns to the same state.
  Remind:
    Type: Task
    Resource: ${RoundFunctionArn}
    Parameters: {run_id.$: $.run_id, step.$: $.step, call: reminder}
    Retry:
      - {ErrorEquals: [ModelBusyError], IntervalSeconds: 1, BackoffRate: 2, MaxDelaySeconds: 60, MaxAttempts: 8, JitterStrategy: FULL}
      - {ErrorEquals: [ModelQueueError, Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Failed}]
    Next: Next?

  FinalCall:
    Type: Task
    Resource: ${FinalCallFunctionArn}
    Retry:
      - {ErrorEquals: [ModelBusyError], IntervalSeconds: 1, BackoffRate: 2, MaxDelaySeconds: 60, MaxAttempts: 8, JitterStrategy: FULL}
      - {ErrorEquals: [ModelQueueError, Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Catch: [{ErrorEquals: [States.ALL], ResultPath: $.error, Next: Failed}]
    Next: Next?

  Concluded:
    Type: Pass
    Next: Deliver

  Exhausted:
    Type: Pass
    Next: Deliver

  Failed:
    Type: Task
    Resource: ${FailFunctionArn}
    Retry:
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    Next: Deliver

  Deliver:
    Type: Task
    Resource: ${DeliverFunctionArn}
    Retry:
      - ErrorEquals: [DeliveryPendingError]
        IntervalSeconds: 2
        BackoffRate: 3
        MaxDelaySeconds: 300
        MaxAttempts: 8
      - {ErrorEquals: [Lambda.TooManyRequestsException], IntervalSeconds: 2, BackoffRate: 2, MaxDelaySeconds: 120, MaxAttempts: 64, JitterStrategy: FULL}
      - {ErrorEquals: [States.ALL], IntervalSeconds: 1, BackoffRate: 2, MaxAttempts: 4, JitterStrategy: FULL}
    End: true
