AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: Roundsman, an AI SRE. Alarms and schedules start agents, which read the evidence and write findings.

Metadata:
  cfn-lint:
    config:
      ignore_checks:
        - WS1000  # No tracing: Roundsman reads X-Ray as evidence, and its own traces would crowd the graph of calls.
        - WS1004  # It looks for a log group of each function's name. All share FunctionLogs, which has a retention.

Parameters:
  Email:
    Type: String
    AllowedPattern: '[^@\s]+@[^@\s]+\.[^@\s]+'
    ConstraintDescription: must be one e-mail address
    Description: The first user. Findings and health alarms are mailed here too.
  LogGroups:
    Type: CommaDelimitedList
    Default: /aws/lambda/*,/ecs/*,/aws/ecs/*,/aws/containerinsights/*,/aws/rds/*
    AllowedPattern: "[A-Za-z0-9_./#*-]+"
    ConstraintDescription: must be names of log groups, between commas, such as /ecs/shop,/aws/lambda/shop-*
    Description: The log groups that agents may read, between commas. * matches anything.
  Model:
    Type: String
    Default: auto
    AllowedPattern: "auto|builtin(:thorough)?|(bedrock|anthropic|openai|openai-chat|openai-responses):[!-~]+"
    ConstraintDescription: must be auto, builtin, or a provider and its model, such as anthropic:claude-sonnet-5-6
    Description: >-
      The model that agents use unless they name another. auto is Claude Sonnet on Bedrock, kept within this Region's
      geography: 5.6 in the US, and 5.5 in Europe.
  QuietTrial:
    Type: String
    Default: "false"
    AllowedValues: ["false", "true"]
    Description: If true, findings appear in the console and nobody is sent anything, not even health alarms.
  AgentDailyCap:
    Type: String
    Default: ""
    AllowedPattern: "|[1-9][0-9]*"
    Description: Runs that one agent may make in a day. Blank is 50.
  RunRetentionDays:
    Type: String
    Default: ""
    AllowedPattern: "|[1-9][0-9]{0,3}"
    Description: How long runs, findings and snapshots are kept. Blank is 90.
  EventRetentionDays:
    Type: String
    Default: ""
    AllowedPattern: "|[1-9][0-9]{0,3}"
    Description: How long pushed events are kept. Blank is 14.
  LogRetentionDays:
    Type: Number
    Default: 30
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long Roundsman's own logs are kept.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[A-Za-z0-9-]+"
    ConstraintDescription: must be the ARN of a key, not of an alias
    Description: Your key for the tables, bucket, topics, queue and logs. docs/security.md gives the policy that it needs.
  PermissionsBoundaryArn:
    Type: String
    Default: ""
    AllowedPattern: "|arn:[a-z-]+:iam::([0-9]{12}|aws):policy/.+"
    Description: A permissions boundary for every role.
  DeliveryTopicArns:
    Type: String
    Default: ""
    AllowedPattern: "(arn:[a-z-]+:sns:[a-z0-9-]+:[0-9]{12}:[A-Za-z0-9_-]+(,(?=a)|$))*"
    ConstraintDescription: must be whole ARNs of topics, between commas, without spaces or wildcards
    Description: Other SNS topics that a destination may name as its topic_arn.
  OidcIssuer:
    Type: String
    Default: ""
    AllowedPattern: '|https://\S+'
    Description: Your team's OpenID Connect issuer. Blank makes a Cognito pool.
  OidcClientId:
    Type: String
    Default: ""
    Description: With OidcIssuer, the client's id.
  OidcSecretName:
    Type: String
    Default: ""
    AllowedPattern: "|[A-Za-z_][A-Za-z0-9_]*"
    ConstraintDescription: must be a name such as OIDC_CLIENT_SECRET, never the secret itself
    Description: With OidcIssuer, NAME if the client's secret is in the SSM parameter /roundsman/STACK/NAME.
  OidcAllow:
    Type: String
    Default: ""
    Description: With OidcIssuer, the admins, as addresses, @domains or group:NAME between commas. Blank is Email alone.
  OidcResponders:
    Type: String
    Default: ""
    AllowedPattern: '( *(\*|[^@:,; ]*@[^@,; ]+|(group|role|tenant|id):[^,]+) *(,|$))*'
    MaxLength: 1500
    ConstraintDescription: >-
      must be addresses, @domains, group:NAME, role:NAME, tenant:ID or id:TENANT/ID, between commas, in at most 1,500
      characters. Name a group in place of many people.
    Description: With OidcIssuer, those who may read, handle, mute, ask, rate and start runs, but not change the setup.
  OidcViewers:
    Type: String
    Default: ""
    AllowedPattern: '( *(\*|[^@:,; ]*@[^@,; ]+|(group|role|tenant|id):[^,]+) *(,|$))*'
    MaxLength: 1500
    ConstraintDescription: >-
      must be addresses, @domains, group:NAME, role:NAME, tenant:ID or id:TENANT/ID, between commas, in at most 1,500
      characters. Name a group in place of many people.
    Description: With OidcIssuer, those who may only read.
  LockCatalog:
    Type: String
    Default: ""
    AllowedValues: ["", "true", "false"]
    Description: true makes the console's catalog forms read-only, for a catalog that is kept in Git. Blank is false.
  AnthropicBaseUrl:
    Type: String
    Default: ""
    AllowedPattern: '|https?://\S+'
    Description: A gateway for anthropic models.
  OpenAiBaseUrl:
    Type: String
    Default: ""
    AllowedPattern: '|https?://\S+'
    Description: A compatible server for openai models.
  OtherAccounts:
    Type: String
    Default: ""
    AllowedPattern: "([0-9]{12}@[a-z]{2,4}(-[a-z]+){1,2}-[0-9](,(?=[0-9])|$))*"
    MaxLength: 1500
    ConstraintDescription: must be up to 50 of ACCOUNT@REGION, between commas and without spaces, such as 210987654321@eu-west-1
    Description: Other accounts and Regions to read, as ACCOUNT@REGION between commas. Each needs infra/other-account.yaml.
  SubnetIds:
    Type: String
    Default: ""
    AllowedPattern: "(subnet-[0-9a-f]{8,17}(,(?=s)|$)){0,16}"
    ConstraintDescription: must be up to 16 ids of subnets, between commas and without spaces
    Description: >-
      Private subnets for the functions that read sources and MCP servers, between commas. They need a route to a NAT
      gateway. Blank is no VPC.
  SecurityGroupIds:
    Type: String
    Default: ""
    AllowedPattern: "(sg-[0-9a-f]{8,17}(,(?=s)|$)){0,5}"
    ConstraintDescription: must be up to 5 ids of security groups, between commas and without spaces
    Description: With SubnetIds, those functions' security groups. They must allow port 443 out, and the sources' ports.
  RegionHasHttpApis:
    Type: String
    Default: unknown
    AllowedValues: [unknown, confirmed]
    Description: Set it to confirmed if the template refuses this Region, and you know that it has API Gateway's HTTP APIs.

Rules:
  # AWS publishes no list. Several Regions that opened since late 2021 are reported to lack them, so none is assumed.
  RegionNeedsHttpApis:
    RuleCondition: !Equals [!Ref RegionHasHttpApis, unknown]
    Assertions:
      - Assert:
          Fn::Contains:
            - [us-east-1, us-east-2, us-west-1, us-west-2, ca-central-1, sa-east-1, af-south-1, me-south-1,
               eu-central-1, eu-north-1, eu-south-1, eu-west-1, eu-west-2, eu-west-3,
               ap-east-1, ap-northeast-1, ap-northeast-2, ap-northeast-3, ap-south-1, ap-southeast-1, ap-southeast-2,
               cn-north-1, cn-northwest-1, us-gov-east-1, us-gov-west-1]
            - !Ref AWS::Region
        AssertDescription: >-
          The console needs API Gateway's HTTP APIs, which this Region may lack. Deploy to an older Region and list this
          one in OtherAccounts. If API Gateway's console offers an HTTP API here, set RegionHasHttpApis to confirmed.
  AutoNeedsAGeography:
    RuleCondition: !Equals [!Ref Model, auto]
    Assertions:
      - Assert:
          Fn::Contains:
            - [us-east-1, us-east-2, us-west-1, us-west-2,
               eu-central-1, eu-central-2, eu-north-1, eu-south-1, eu-south-2, eu-west-1, eu-west-2, eu-west-3]
            - !Ref AWS::Region
        AssertDescription: >-
          Model auto knows no profile that keeps logs within this Region's geography. Set Model to bedrock:ID, with an
          id from `aws bedrock list-inference-profiles`. One that starts with global. may send logs to any Region.
  SubnetsNeedSecurityGroups:
    Assertions:
      - Assert: !Or
          - !And [!Equals [!Ref SubnetIds, ""], !Equals [!Ref SecurityGroupIds, ""]]
          - !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
        AssertDescription: Give both SubnetIds and SecurityGroupIds, or neither.
  IssuerNeedsAClient:
    RuleCondition: !Not [!Equals [!Ref OidcIssuer, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref OidcClientId, ""]]
        AssertDescription: Give OidcClientId too, or leave OidcIssuer blank for a Cognito pool.
  RoleListsNeedAnIssuer:
    RuleCondition: !Equals [!Ref OidcIssuer, ""]
    Assertions:
      - Assert: !And [!Equals [!Ref OidcResponders, ""], !Equals [!Ref OidcViewers, ""]]
        AssertDescription: OidcResponders and OidcViewers need OidcIssuer. For the Cognito pool, run `roundsman users role`.

Conditions:
  ModelIsAuto: !Equals [!Ref Model, auto]
  IsQuietTrial: !Equals [!Ref QuietTrial, "true"]
  InTheUs: !Or
    - !Equals [!Ref AWS::Region, us-east-1]
    - !Equals [!Ref AWS::Region, us-east-2]
    - !Equals [!Ref AWS::Region, us-west-1]
    - !Equals [!Ref AWS::Region, us-west-2]
  HasOtherAccounts: !Not [!Equals [!Ref OtherAccounts, ""]]
  HasVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasRunRetention: !Not [!Equals [!Ref RunRetentionDays, ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundaryArn, ""]]
  HasDeliveryTopics: !Not [!Equals [!Ref DeliveryTopicArns, ""]]
  HasPool: !Equals [!Ref OidcIssuer, ""]
  HasClientSecret: !And [!Not [!Condition HasPool], !Not [!Equals [!Ref OidcSecretName, ""]]]
  HasAllowList: !Not [!Equals [!Ref OidcAllow, ""]]
  HasAnthropicBaseUrl: !Not [!Equals [!Ref AnthropicBaseUrl, ""]]
  HasOpenAiBaseUrl: !Not [!Equals [!Ref OpenAiBaseUrl, ""]]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [arm64]
    CodeUri: functions/
    Layers: [!Ref CoreLayer]
    # One group, so that one search for a run's id finds all its log lines.
    LoggingConfig: {LogGroup: !Ref FunctionLogs}
    Environment:
      Variables:
        PYDANTIC_DISABLE_PLUGINS: __all__  # Or each cold start looks for them in every package of the layer.
        ROUNDSMAN_STACK_NAME: !Ref AWS::StackName
        ROUNDSMAN_ACCOUNT_ID: !Ref AWS::AccountId
        ROUNDSMAN_REGION: !Ref AWS::Region
        ROUNDSMAN_OTHER_ACCOUNTS: !Ref OtherAccounts
        ROUNDSMAN_STACK_ID: !Ref Api
        ROUNDSMAN_CATALOG_TABLE: !Ref CatalogTable
        ROUNDSMAN_RUNS_TABLE: !Ref RunsTable
        ROUNDSMAN_LIMITS_TABLE: !Ref LimitsTable
        ROUNDSMAN_EVENTS_TABLE: !Ref EventsTable
        ROUNDSMAN_SNAPSHOT_BUCKET: !Ref SnapshotBucket
        # Built by hand, because a reference would be circular: the state machine calls functions that start it.
        ROUNDSMAN_STATE_MACHINE_ARN: !Sub
          - arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${Name}
          - Name: !Join [run, !Split [DeadLetterQueue, !GetAtt DeadLetterQueue.QueueName]]
        ROUNDSMAN_TOPIC_ARN: !Ref FindingsTopic
        ROUNDSMAN_PUBLIC_URL: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
        ROUNDSMAN_SECRET_PREFIX: !Sub /roundsman/${AWS::StackName}
        ROUNDSMAN_STARTER_CATALOG: /opt/starter-catalog.yaml
        # Sonnet 5.6 has no European profile. AutoNeedsAGeography refuses auto in all other Regions.
        ROUNDSMAN_MODEL: !If
          - ModelIsAuto
          - !If [InTheUs, bedrock:us.anthropic.claude-sonnet-5-6, bedrock:eu.anthropic.claude-sonnet-5-5]
          - !Ref Model
        ROUNDSMAN_QUIET_TRIAL: !If [IsQuietTrial, "true", ""]
        ROUNDSMAN_AGENT_DAILY_CAP: !Ref AgentDailyCap
        ROUNDSMAN_RUN_RETENTION_DAYS: !Ref RunRetentionDays
        ROUNDSMAN_EVENT_RETENTION_DAYS: !Ref EventRetentionDays
        # glibc would give each thread a heap of its own, and what one tool call frees would be of no use to the next.
        MALLOC_ARENA_MAX: "1"
        ANTHROPIC_BASE_URL: !If [HasAnthropicBaseUrl, !Ref AnthropicBaseUrl, !Ref AWS::NoValue]
        OPENAI_BASE_URL: !If [HasOpenAiBaseUrl, !Ref OpenAiBaseUrl, !Ref AWS::NoValue]

Resources:
  # ---- Functions and the state machine ----

  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Metadata: {BuildMethod: makefile, BuildArchitecture: arm64}
    Properties:
      LayerName: !Sub roundsman-${Api}
      ContentUri: layers/core/
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [arm64]
      RetentionPolicy: Delete

  StateMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      # STACK-run-SUFFIX. Both kinds of name stop at 80 characters, and CloudFormation has cut the queue's to fit.
      Name: !Join [run, !Split [DeadLetterQueue, !GetAtt DeadLetterQueue.QueueName]]
      Role: !GetAtt StateMachineRole.Arn
      DefinitionUri: infra/state-machine.asl.yaml
      DefinitionSubstitutions:
        BriefFunctionArn: !GetAtt BriefFunction.Arn
        RoundFunctionArn: !GetAtt RoundFunction.Arn
        FinalCallFunctionArn: !GetAtt FinalCallFunction.Arn
        FailFunctionArn: !GetAtt FailFunction.Arn
        DeliverFunctionArn: !GetAtt DeliverFunction.Arn

  DispatchFunction:
    Type: AWS::Serverless::Function
    Metadata:
      cfn-lint:
        config:
          ignore_checks:
            - WS1002  # An alarm may come by three services, and each brings the same thing.
            - ES1007  # DeadLetterQueue does that job, and keeps the event as it came, for replay.
    Properties:
      Handler: dispatch.handler
      Role: !GetAtt DispatchRole.Arn
      Timeout: 60
      MemorySize: 512
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetterQueue.Arn}
      Events:
        AlarmRule:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudwatch]
              detail-type: [CloudWatch Alarm State Change]
            DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}
        AwsEventRule:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.health, aws.ecs, aws.codedeploy, aws.cloudformation]
              detail-type:
                - AWS Health Event
                - ECS Deployment State Change
                - CodeDeploy Deployment State-change Notification
                - CloudFormation Stack Status Change
            DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}
        FailedResourceRule:
          Type: EventBridgeRule
          Properties:
            Pattern:
              source: [aws.cloudformation]
              detail-type: [CloudFormation Resource Status Change]
              detail: {status-details: {status: [CREATE_FAILED, UPDATE_FAILED]}}
            DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}
        AlarmsTopic:
          Type: SNS
          Properties:
            Topic: !Ref AlarmsTopic
            RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetterQueue.Arn}

  AlarmActionPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref DispatchFunction
      Action: lambda:InvokeFunction
      Principal: lambda.alarms.cloudwatch.amazonaws.com
      SourceAccount: !Ref AWS::AccountId
      SourceArn: !Sub arn:${AWS::Partition}:cloudwatch:${AWS::Region}:${AWS::AccountId}:alarm:*

  TickFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: tick.handler
      Role: !GetAtt TickRole.Arn
      Timeout: 120
      MemorySize: 512
      Environment:
        Variables:
          ROUNDSMAN_BRIEF_FUNCTION: !Ref BriefFunction
      # The next tick does whatever this one left, so none is retried or kept.
      EventInvokeConfig: {MaximumRetryAttempts: 0, MaximumEventAgeInSeconds: 60}
      Events:
        EveryMinute:
          Type: ScheduleV2
          Properties:
            # SAM would give every stack's schedule the same name.
            Name: !Sub roundsman-tick-${Api}
            Description: !Sub The tick of ${AWS::StackName}
            ScheduleExpression: rate(1 minute)
            Input: '{"time": "<aws.scheduler.scheduled-time>"}'
            RoleArn: !GetAtt ScheduleRole.Arn
            RetryPolicy: {MaximumRetryAttempts: 0}

  BriefFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: brief.handler
      Role: !GetAtt BriefRole.Arn
      Timeout: 120
      MemorySize: 1769
      VpcConfig: !If
        - HasVpc
        - {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}
        - !Ref AWS::NoValue

  RoundFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: round.handler
      Role: !GetAtt RoundRole.Arn
      Timeout: 300
      MemorySize: 1024
      VpcConfig: !If
        - HasVpc
        - {SubnetIds: !Split [",", !Ref SubnetIds], SecurityGroupIds: !Split [",", !Ref SecurityGroupIds]}
        - !Ref AWS::NoValue

  FinalCallFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: final_call.handler
      Role: !GetAtt FinalCallRole.Arn
      Timeout: 300
      MemorySize: 512

  FailFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: fail.handler
      Role: !GetAtt FailRole.Arn
      Timeout: 30
      MemorySize: 256

  DeliverFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: deliver.handler
      Role: !GetAtt DeliverRole.Arn
      Timeout: 90
      MemorySize: 512

  ApiFunction:
    Type: AWS::Serverless::Function
    Properties:
      Handler: api.handler
      Role: !GetAtt ApiRole.Arn
      Timeout: 29
      MemorySize: 1024
      Environment:
        Variables:
          ROUNDSMAN_BRIEF_FUNCTION: !Ref BriefFunction
          ROUNDSMAN_ROUND_FUNCTION: !Ref RoundFunction
          ROUNDSMAN_DELIVER_FUNCTION: !Ref DeliverFunction
          ROUNDSMAN_OIDC_ISSUER: !If
            - HasPool
            - !Sub https://cognito-idp.${AWS::Region}.${AWS::URLSuffix}/${UserPool}
            - !Ref OidcIssuer
          ROUNDSMAN_OIDC_CLIENT_ID: !If [HasPool, !Ref UserPoolClient, !Ref OidcClientId]
          ROUNDSMAN_OIDC_SECRET_NAME: !If [HasClientSecret, !Ref OidcSecretName, ""]
          ROUNDSMAN_OIDC_ALLOW: !If
            - HasPool
            # Everyone, but tied to the pool: the local stack makes none, and must not let in all of another issuer.
            - !Select [0, ["*", !Ref UserPool]]
            - !If [HasAllowList, !Ref OidcAllow, !Ref Email]
          ROUNDSMAN_OIDC_RESPONDERS: !Ref OidcResponders
          ROUNDSMAN_OIDC_VIEWERS: !Ref OidcViewers
          ROUNDSMAN_OWNER: !Ref Email
          ROUNDSMAN_USER_POOL_ID: !If [HasPool, !Ref UserPool, ""]
          ROUNDSMAN_LOCK_CATALOG: !Ref LockCatalog

  FunctionLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      LogGroupName: !Sub /roundsman/${AWS::StackName}/functions
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # ---- Tables ----

  CatalogTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]

  RunsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
        - {AttributeName: place, AttributeType: S}
        - {AttributeName: by_time, AttributeType: S}
        - {AttributeName: by_agent, AttributeType: S}
        - {AttributeName: by_entity, AttributeType: S}
        - {AttributeName: by_state, AttributeType: S}
        - {AttributeName: by_agent_state, AttributeType: S}
        - {AttributeName: by_entity_state, AttributeType: S}
        - {AttributeName: by_desk, AttributeType: S}
        - {AttributeName: by_unsettled, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]
      GlobalSecondaryIndexes:
        - IndexName: by_time
          KeySchema: [{AttributeName: by_time, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_agent
          KeySchema: [{AttributeName: by_agent, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_entity
          KeySchema: [{AttributeName: by_entity, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_state
          KeySchema: [{AttributeName: by_state, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_agent_state
          KeySchema: [{AttributeName: by_agent_state, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_entity_state
          KeySchema: [{AttributeName: by_entity_state, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_desk
          KeySchema: [{AttributeName: by_desk, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}
        - IndexName: by_unsettled
          KeySchema: [{AttributeName: by_unsettled, KeyType: HASH}, {AttributeName: place, KeyType: RANGE}]
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: [record, held, expires_at]}

  LimitsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]

  EventsTable:
    Type: AWS::DynamoDB::Table
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema: [{AttributeName: pk, KeyType: HASH}, {AttributeName: sk, KeyType: RANGE}]
      TimeToLiveSpecification: {AttributeName: expires_at, Enabled: true}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      SSESpecification: !If [HasKey, {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}, !Ref AWS::NoValue]

  # ---- Snapshots: each run's redacted evidence ----

  SnapshotBucket:
    Type: AWS::S3::Bucket
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      PublicAccessBlockConfiguration:
        {BlockPublicAcls: true, BlockPublicPolicy: true, IgnorePublicAcls: true, RestrictPublicBuckets: true}
      OwnershipControls: {Rules: [{ObjectOwnership: BucketOwnerEnforced}]}
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - !If
            - HasKey
            - ServerSideEncryptionByDefault: {SSEAlgorithm: "aws:kms", KMSMasterKeyID: !Ref KmsKeyArn}
              BucketKeyEnabled: true
            - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      LifecycleConfiguration:
        Rules:
          - {Id: expire-with-the-run, Status: Enabled, ExpirationInDays: !If [HasRunRetention, !Ref RunRetentionDays, 90]}

  SnapshotBucketPolicy:
    Type: AWS::S3::BucketPolicy
    # The bucket outlives the stack, and must stay TLS-only.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref SnapshotBucket
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt SnapshotBucket.Arn, !Sub "${SnapshotBucket.Arn}/*"]
            Condition: {Bool: {aws:SecureTransport: "false"}}

  # ---- Topics and dead letters ----

  # Without a key of yours the topics have none: CloudWatch cannot publish under AWS's own key for SNS.
  FindingsTopic:
    Type: AWS::SNS::Topic
    Properties:
      DisplayName: Roundsman
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  FindingsMail:
    Type: AWS::SNS::Subscription
    Metadata:
      cfn-lint:
        config:
          ignore_checks:
            - ES7000  # The finding stays in the console, and a dead letter would be replayed as an alarm.
    Properties:
      TopicArn: !Ref FindingsTopic
      Protocol: email
      Endpoint: !Ref Email

  FindingsTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref FindingsTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref FindingsTopic
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt DeadLettersAlarm.Arn
                  - !GetAtt DispatchLateAlarm.Arn
                  - !GetAtt TickStoppedAlarm.Arn
                  - !GetAtt TickFailingAlarm.Arn
                  - !GetAtt ExecutionFailedAlarm.Arn
                  - !GetAtt ExecutionTimedOutAlarm.Arn
                  - !GetAtt RunsFailingAlarm.Arn
                  - !GetAtt DeliveryFailedAlarm.Arn
                  - !GetAtt ApiFailingAlarm.Arn

  AlarmsTopic:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AlarmsTopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties:
      Topics: [!Ref AlarmsTopic]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: cloudwatch.amazonaws.com}
            Action: sns:Publish
            Resource: !Ref AlarmsTopic
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}

  DeadLetterQueue:
    Type: AWS::SQS::Queue
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Metadata:
      cfn-lint:
        config:
          ignore_checks:
            - ES6000  # This is itself the dead-letter queue.
    Properties:
      MessageRetentionPeriod: 1209600
      SqsManagedSseEnabled: !If [HasKey, false, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  DeadLetterQueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties:
      Queues: [!Ref DeadLetterQueue]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetterQueue.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt DispatchFunctionAlarmRule.Arn
                  - !GetAtt DispatchFunctionAwsEventRule.Arn
                  - !GetAtt DispatchFunctionFailedResourceRule.Arn
                  - !If [HasOtherAccounts, !GetAtt ForwardedRule.Arn, !Ref AWS::NoValue]
          - Effect: Allow
            Principal: {Service: sns.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetterQueue.Arn
            Condition: {ArnEquals: {aws:SourceArn: !Ref AlarmsTopic}}

  # ---- Other accounts and Regions. Splits and joins turn each ACCOUNT@REGION into the ARN of a role there. ----

  EventBus:
    Type: AWS::Events::EventBus
    Condition: HasOtherAccounts
    Properties:
      Name: !Sub roundsman-${Api}

  EventBusPolicy:
    Type: AWS::Events::EventBusPolicy
    Condition: HasOtherAccounts
    Properties:
      EventBusName: !Ref EventBus
      StatementId: listed-accounts
      Statement:
        Effect: Allow
        Principal: "*"
        Action: events:PutEvents
        Resource: !GetAtt EventBus.Arn
        Condition:
          ArnLike:
            aws:PrincipalArn: !Split
              - ","
              - !Sub
                - arn:*:iam::${Roles}-*
                - Roles: !Join ["-*,arn:*:iam::", !Split [",", !Join [":role/roundsman-forward-", !Split ["@", !Ref OtherAccounts]]]]

  # Only AWS's services can send an event whose source starts with aws.
  ForwardedRule:
    Type: AWS::Events::Rule
    Condition: HasOtherAccounts
    Properties:
      EventBusName: !Ref EventBus
      EventPattern:
        source: [aws.cloudwatch, aws.health, aws.ecs, aws.codedeploy, aws.cloudformation]
      Targets:
        - {Id: dispatch, Arn: !GetAtt DispatchFunction.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetterQueue.Arn}}

  ForwardedPermission:
    Type: AWS::Lambda::Permission
    Condition: HasOtherAccounts
    Metadata:
      cfn-lint:
        config:
          ignore_checks:
            - ES1007  # The function's DeadLetterQueue does that job.
    Properties:
      FunctionName: !Ref DispatchFunction
      Action: lambda:InvokeFunction
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ForwardedRule.Arn

  AssumeReadRolesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasOtherAccounts
    Properties:
      Roles: [!Ref BriefRole, !Ref RoundRole, !Ref ApiRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Split
              - ","
              - !Sub
                - arn:*:iam::${Roles}-*
                - Roles: !Join ["-*,arn:*:iam::", !Split [",", !Join [":role/roundsman-read-", !Split ["@", !Ref OtherAccounts]]]]

  AssumeTagsRolesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasOtherAccounts
    Properties:
      Roles: [!Ref DispatchRole, !Ref ApiRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: sts:AssumeRole
            Resource: !Split
              - ","
              - !Sub
                - arn:*:iam::${Roles}-*
                - Roles: !Join ["-*,arn:*:iam::", !Split [",", !Join [":role/roundsman-tags-", !Split ["@", !Ref OtherAccounts]]]]

  # ---- The API. It has no authorizer, because the function checks every token and session itself. ----

  Api:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP

  ApiIntegration:
    Type: AWS::ApiGatewayV2::Integration
    Properties:
      ApiId: !Ref Api
      IntegrationType: AWS_PROXY
      IntegrationUri: !GetAtt ApiFunction.Arn
      PayloadFormatVersion: "2.0"

  ApiRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: $default
      Target: !Sub integrations/${ApiIntegration}

  # Each route is throttled by itself, so a flood of events shuts out neither alerts nor people.
  EventsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /api/events
      Target: !Sub integrations/${ApiIntegration}

  AlertsRoute:
    Type: AWS::ApiGatewayV2::Route
    Properties:
      ApiId: !Ref Api
      RouteKey: POST /api/alerts
      Target: !Sub integrations/${ApiIntegration}

  ApiStage:
    Type: AWS::ApiGatewayV2::Stage
    Properties:
      ApiId: !Ref Api
      StageName: $default
      AutoDeploy: true
      DefaultRouteSettings: {ThrottlingRateLimit: 25, ThrottlingBurstLimit: 100}
      AccessLogSettings:
        DestinationArn: !Sub arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:${AccessLogs}
        # No header and no query string: sign-in links and codes travel there.
        Format: >-
          {"id": "$context.requestId", "time": "$context.requestTime", "ip": "$context.identity.sourceIp",
          "method": "$context.httpMethod", "path": "$context.path", "status": "$context.status",
          "ms": "$context.responseLatency"}

  ApiPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref ApiFunction
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Api}/*

  AccessLogs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Properties:
      # Under this prefix, it adds nothing to the account's resource policy for logs, which has little room.
      LogGroupName: !Sub /aws/vendedlogs/roundsman/${AWS::StackName}/access
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  # ---- Sign-in, unless the team has an issuer of its own ----

  UserPool:
    Type: AWS::Cognito::UserPool
    DeletionPolicy: Delete
    UpdateReplacePolicy: Retain
    Condition: HasPool
    Properties:
      UserPoolTier: ESSENTIALS
      UsernameAttributes: [email]
      UsernameConfiguration: {CaseSensitive: false}
      AutoVerifiedAttributes: [email]
      AccountRecoverySetting: {RecoveryMechanisms: [{Name: verified_email, Priority: 1}]}
      Policies: {PasswordPolicy: {MinimumLength: 14, TemporaryPasswordValidityDays: 7}}
      AdminCreateUserConfig:
        AllowAdminCreateUserOnly: true
        InviteMessageTemplate:
          EmailSubject: Your Roundsman sign-in
          EmailMessage: !Sub >-
            Sign in at https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix} as {username}, within 7 days.
            Your temporary password is {####}

  UserPoolDomain:
    Type: AWS::Cognito::UserPoolDomain
    Condition: HasPool
    Properties:
      UserPoolId: !Ref UserPool
      # It must be unique among all accounts, in lower case, and without words such as "aws".
      Domain: !Sub ["roundsman-${Id}", {Id: !Select [2, !Split [/, !Ref AWS::StackId]]}]
      ManagedLoginVersion: 2

  UserPoolClient:
    Type: AWS::Cognito::UserPoolClient
    Condition: HasPool
    Properties:
      UserPoolId: !Ref UserPool
      GenerateSecret: false
      AllowedOAuthFlowsUserPoolClient: true
      AllowedOAuthFlows: [code]
      AllowedOAuthScopes: [openid, email]
      SupportedIdentityProviders: [COGNITO]
      CallbackURLs: [!Sub "https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}/sign-in/callback"]
      PreventUserExistenceErrors: ENABLED

  SignInPages:
    Type: AWS::Cognito::ManagedLoginBranding
    Condition: HasPool
    Properties:
      UserPoolId: !Ref UserPool
      ClientId: !Ref UserPoolClient
      UseCognitoProvidedValues: true

  FirstUser:
    Type: AWS::Cognito::UserPoolUser
    Condition: HasPool
    # The invitation is sent once its link works.
    DependsOn: [ApiPermission, ApiRoute, ApiStage, SignInPages, UserPoolDomain]
    Properties:
      UserPoolId: !Ref UserPool
      Username: !Ref Email
      UserAttributes: [{Name: email, Value: !Ref Email}, {Name: email_verified, Value: "true"}]
      DesiredDeliveryMediums: [EMAIL]

  # ---- Health. None watches a task's Errors, since a busy model or destination raises one to be retried. ----

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: an alarm could not be handled, and nobody is looking into it.
        Read the functions' log, then run `roundsman replay`.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetterQueue.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  DispatchLateAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: alarms have waited over ten minutes to be handled. Check the account's Lambda concurrency.
      Namespace: AWS/Lambda
      MetricName: AsyncEventAge
      Dimensions: [{Name: FunctionName, Value: !Ref DispatchFunction}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 600000
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  TickStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: the tick has not run for 15 minutes, so schedules and lost runs wait. Run `roundsman doctor`.
      Namespace: AWS/Lambda
      MetricName: Invocations
      Dimensions: [{Name: FunctionName, Value: !Ref TickFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  TickFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: most ticks of the last 15 minutes failed. Read the functions' log.
      Namespace: AWS/Lambda
      MetricName: Errors
      Dimensions: [{Name: FunctionName, Value: !Ref TickFunction}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 3
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  ExecutionFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: an execution failed after all its retries. See the cause in Step Functions.
      Namespace: AWS/States
      MetricName: ExecutionsFailed
      Dimensions: [{Name: StateMachineArn, Value: !Ref StateMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  ExecutionTimedOutAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: an execution ran out of time. See where in Step Functions.
      Namespace: AWS/States
      MetricName: ExecutionsTimedOut
      Dimensions: [{Name: StateMachineArn, Value: !Ref StateMachine}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  # One failed run is delivered like a finding. Three are a fault of the stack.
  RunsFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: "Roundsman health: three runs have failed within an hour. Run `roundsman doctor`."
      Namespace: Roundsman
      MetricName: RunsFailed
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 3
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  DeliveryFailedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: a destination never got its message. Look in the console for what you missed,
        and run `roundsman doctor`.
      Namespace: Roundsman
      MetricName: DeliveriesFailed
      Dimensions: [{Name: stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 1
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  ApiFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        Roundsman health: the API is answering with errors, so pushed alerts may be lost. Read the functions' log.
      Namespace: AWS/ApiGateway
      MetricName: 5xx
      Dimensions: [{Name: ApiId, Value: !Ref Api}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      ComparisonOperator: GreaterThanOrEqualToThreshold
      Threshold: 5
      TreatMissingData: notBreaching
      ActionsEnabled: !If [IsQuietTrial, false, true]
      AlarmActions: [!Ref FindingsTopic]

  # ---- Permissions. tests/flow/test_permissions.py checks these against what the functions call. ----

  BasePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt FunctionLogs.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition: {StringEquals: {kms:ViaService: !Sub "dynamodb.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue

  # The same table holds tokens and sessions, which only the API may see.
  ReadCatalogPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:GetItem
            Resource: !GetAtt CatalogTable.Arn
            Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [catalog]}}

  ReadSecretsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: ssm:GetParameter
            Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/roundsman/${AWS::StackName}/*
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition: {StringEquals: {kms:ViaService: !Sub "ssm.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue

  # Lambda makes a function's network interfaces with the function's role, and needs these on every resource.
  VpcPolicy:
    Type: AWS::IAM::ManagedPolicy
    Metadata:
      checkov:
        skip:
          - id: CKV_AWS_111
            comment: Lambda needs these actions on every resource. The functions' own code is denied them.
    Condition: HasVpc
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [ec2:DescribeNetworkInterfaces, ec2:DescribeSubnets]
            Resource: "*"
          - Effect: Allow
            Action: [ec2:CreateNetworkInterface, ec2:DeleteNetworkInterface, ec2:AssignPrivateIpAddresses, ec2:UnassignPrivateIpAddresses]
            Resource: "*"
          # Only the calls of a function's own code carry this key, so the code stays read-only.
          - Effect: Deny
            Action: [ec2:CreateNetworkInterface, ec2:DeleteNetworkInterface, ec2:AssignPrivateIpAddresses, ec2:UnassignPrivateIpAddresses]
            Resource: "*"
            Condition: {ArnLike: {lambda:SourceFunctionArn: !Sub "arn:${AWS::Partition}:lambda:*:*:function:*"}}

  ReadEvidencePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: dynamodb:Query
            Resource: !GetAtt EventsTable.Arn
          # CloudFormation has no loop, so the list is joined into ARNs and split again.
          - Effect: Allow
            Action: [logs:FilterLogEvents, logs:StartQuery]
            Resource: !Split
              - ","
              - !Sub ["arn:*:logs:*:*:log-group:${Names}:*", {Names: !Join [":*,arn:*:logs:*:*:log-group:", !Ref LogGroups]}]
            Condition: {StringEquals: {aws:RequestedRegion: !Ref AWS::Region}}
          # Any resource may be the next to alarm, and most of these actions cannot be limited to one.
          - Effect: Allow
            Action:
              - cloudwatch:DescribeAlarms
              - cloudwatch:GetMetricData
              - ecs:DescribeServices
              - ecs:DescribeTaskDefinition
              - ecs:DescribeTasks
              - ecs:ListClusters
              - ecs:ListServices
              - ecs:ListTasks
              - elasticloadbalancing:DescribeLoadBalancers
              - elasticloadbalancing:DescribeTargetGroups
              - elasticloadbalancing:DescribeTargetHealth
              - lambda:GetFunctionConfiguration
              - lambda:ListEventSourceMappings
              - logs:DescribeLogGroups
              - logs:DescribeMetricFilters
              - logs:GetQueryResults
              - logs:StopQuery
              - sqs:GetQueueAttributes
              - sqs:GetQueueUrl
              - sqs:ListDeadLetterSourceQueues
              - xray:BatchGetTraces
              - xray:GetServiceGraph
              - xray:GetTraceSummaries
            Resource: "*"
            Condition: {StringEquals: {aws:RequestedRegion: !Ref AWS::Region}}
          # The state of resources, and what links them.
          - Effect: Allow
            Action:
              - acm:DescribeCertificate
              - cloudformation:DescribeStackResources
              - dynamodb:DescribeTable
              - dynamodb:ListTables
              - ec2:DescribeRouteTables
              - ec2:DescribeSecurityGroups
              - elasticloadbalancing:DescribeListenerCertificates
              - elasticloadbalancing:DescribeListeners
              - lambda:GetAccountSettings
              - lambda:GetFunctionConcurrency
              - lambda:ListFunctions
              - rds:DescribeDBClusters
              - rds:DescribeDBInstances
              - rds:DescribeEvents
              - sqs:ListQueues
            Resource: "*"
            Condition: {StringEquals: {aws:RequestedRegion: !Ref AWS::Region}}
          # Wait events only: other dimensions hold SQL text. ForAllValues alone would allow a request that names none.
          - Effect: Allow
            Action: pi:DescribeDimensionKeys
            Resource: "*"
            Condition:
              StringEquals: {aws:RequestedRegion: !Ref AWS::Region}
              ForAllValues:StringEquals: {pi:Dimensions: [db.wait_event.name]}
              "Null": {pi:Dimensions: "false"}
          # IAM has one endpoint for all Regions.
          - Effect: Allow
            Action: [iam:GetPolicy, iam:GetPolicyVersion, iam:GetRolePolicy, iam:ListAttachedRolePolicies, iam:ListRolePolicies]
            Resource: "*"
          - Effect: Allow
            Action: apigateway:GET
            Resource:
              - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/restapis
              - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/restapis/*/resources
              - !Sub arn:${AWS::Partition}:apigateway:${AWS::Region}::/apis/*/integrations

  ReadResourcesPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - autoscaling:DescribeAutoScalingGroups
              - autoscaling:DescribeScalingActivities
              - cloudwatch:ListMetrics
              - ec2:DescribeInstanceStatus
              - ec2:DescribeInstances
              - ec2:DescribeNatGateways
              - elasticache:DescribeCacheClusters
              - elasticache:DescribeEvents
              - elasticache:DescribeReplicationGroups
              - elasticache:DescribeServerlessCaches
              - es:DescribeDomain
              - events:DescribeRule
              - events:ListTargetsByRule
              - kafka:ListClustersV2
              - kinesis:DescribeStreamSummary
              - kinesis:ListStreamConsumers
              - logs:DescribeLogStreams
              - sns:ListSubscriptionsByTopic
              - states:DescribeStateMachine
              - states:GetExecutionHistory
              - states:ListExecutions
              - synthetics:GetCanary
              - synthetics:GetCanaryRuns
            Resource: "*"
            Condition: {StringEquals: {aws:RequestedRegion: !Ref AWS::Region}}
          # CloudFront answers from one Region, and S3 from the bucket's. CloudTrail has IAM's changes in one Region.
          - Effect: Allow
            Action: [cloudfront:GetDistribution, cloudtrail:LookupEvents, s3:GetBucketNotification, s3:GetBucketPolicy]
            Resource: "*"

  # What the tools look up beyond a brief: names, tags, and the configuration of what errors name.
  LookupsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action:
              - acm:DescribeCertificate  # In any Region, since those of CloudFront are in us-east-1.
              - codedeploy:GetDeployment
              - eks:DescribeCluster
              - kms:DescribeKey
              - secretsmanager:DescribeSecret
              - ssm:DescribeParameters
              - tag:GetResources
            Resource: "*"

  ReadSnapshotsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: s3:GetObject
            Resource: !Sub ${SnapshotBucket.Arn}/*
          # Without this, S3 answers 403 for a missing snapshot, which could not be distinguished from a real denial.
          - Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt SnapshotBucket.Arn
          - !If
            - HasKey
            - Effect: Allow
              Action: kms:Decrypt
              Resource: !Ref KmsKeyArn
              Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}
            - !Ref AWS::NoValue

  # An agent may name any model. A profile passes the call on to the model in another Region of its geography.
  CallModelsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:application-inference-profile/*
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:project/default
              - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
          # Caching, effort and the price depend on which model such a profile serves.
          - Effect: Allow
            Action: bedrock:GetInferenceProfile
            Resource: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:application-inference-profile/*

  DispatchRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadCatalogPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # An alarm's events do not carry its tags, which a catalog may route by.
              - Effect: Allow
                Action: cloudwatch:ListTagsForResource
                Resource: !Sub arn:${AWS::Partition}:cloudwatch:*:${AWS::AccountId}:alarm:*
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem]
                Resource: !GetAtt RunsTable.Arn
              # The first alarm after an update migrates the stored runs.
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${RunsTable.Arn}/index/by_time
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LimitsTable.Arn
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt EventsTable.Arn
              # Lambda sends a dead letter with the function's own role.
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetterQueue.Arn
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey]
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "sqs.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue

  TickRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadCatalogPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${RunsTable.Arn}/index/by_unsettled
                  - !Sub ${RunsTable.Arn}/index/by_time
                  - !Sub ${RunsTable.Arn}/index/by_state
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LimitsTable.Arn
              - Effect: Allow
                Action: states:DescribeExecution
                Resource: !Sub arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${StateMachine.Name}:*
              # Brief reads the evidence for schedules with only_if_changed.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt BriefFunction.Arn

  BriefRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadCatalogPolicy, !Ref ReadEvidencePolicy, !Ref ReadResourcesPolicy, !Ref ReadSnapshotsPolicy, !Ref ReadSecretsPolicy, !If [HasVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:Query]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LimitsTable.Arn
              - Effect: Allow
                Action: eks:DescribeCluster
                Resource: "*"
                Condition: {StringEquals: {aws:RequestedRegion: !Ref AWS::Region}}
              - Effect: Allow
                Action: s3:PutObject
                Resource: !Sub ${SnapshotBucket.Arn}/*
              - !If
                - HasKey
                - Effect: Allow
                  Action: kms:GenerateDataKey
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "s3.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue

  RoundRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadCatalogPolicy, !Ref ReadEvidencePolicy, !Ref ReadResourcesPolicy, !Ref ReadSnapshotsPolicy, !Ref ReadSecretsPolicy, !Ref CallModelsPolicy, !Ref LookupsPolicy, !If [HasVpc, !Ref VpcPolicy, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:Query]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${RunsTable.Arn}/index/by_state
              # `roundsman doctor` checks the model's subscription.
              - Effect: Allow
                Action: bedrock:GetFoundationModelAvailability
                Resource: "*"
              # A question's conclusion is compared with the finding of the open incident that has the same cause.
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt LimitsTable.Arn
                Condition: {ForAllValues:StringLike: {dynamodb:LeadingKeys: ["cause#*"]}}
              # Reads of CloudTrail and Logs share their quotas, and CloudTrail's answers.
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !GetAtt LimitsTable.Arn
                Condition:
                  ForAllValues:StringEquals:
                    dynamodb:LeadingKeys: [quotas]

  FinalCallRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref CallModelsPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:Query]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !Sub ${RunsTable.Arn}/index/by_state
              # A question's conclusion is compared with the finding of the open incident that has the same cause.
              - Effect: Allow
                Action: dynamodb:GetItem
                Resource: !GetAtt LimitsTable.Arn
                Condition: {ForAllValues:StringLike: {dynamodb:LeadingKeys: ["cause#*"]}}
              - Effect: Allow
                Action: ssm:GetParameter
                Resource:
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/roundsman/${AWS::StackName}/ANTHROPIC_API_KEY
                  - !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/roundsman/${AWS::StackName}/OPENAI_API_KEY
              - !If
                - HasKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "ssm.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue

  FailRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:UpdateItem]
                Resource: !GetAtt RunsTable.Arn

  DeliverRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadCatalogPolicy, !Ref ReadSecretsPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:Query]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LimitsTable.Arn
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt EventsTable.Arn
              # For Slack: requests are audited, a rating replaces a memory, and a question may name entities.
              - Effect: Allow
                Action: dynamodb:PutItem
                Resource: !GetAtt CatalogTable.Arn
                Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [audit]}}
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt RunsTable.Arn
                Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [memories, retractions]}}
              - Effect: Allow
                Action: dynamodb:Query
                Resource: !GetAtt EventsTable.Arn
                Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [entities]}}
              - Effect: Allow
                Action: sns:Publish
                Resource: !Ref FindingsTopic
              - !If
                - HasDeliveryTopics
                - Effect: Allow
                  Action: sns:Publish
                  Resource: !Split [",", !Ref DeliveryTopicArns]
                - !Ref AWS::NoValue
              - !If
                - HasKey
                - Effect: Allow
                  Action: [kms:Decrypt, kms:GenerateDataKey*]
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "sns.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue

  ApiRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      ManagedPolicyArns: [!Ref BasePolicy, !Ref ReadEvidencePolicy, !Ref ReadResourcesPolicy, !Ref ReadSnapshotsPolicy]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              # An alarm's events do not carry its tags, which a catalog may route by.
              - Effect: Allow
                Action: cloudwatch:ListTagsForResource
                Resource: !Sub arn:${AWS::Partition}:cloudwatch:*:${AWS::AccountId}:alarm:*
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt CatalogTable.Arn
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:Query]
                Resource: !GetAtt RunsTable.Arn
              - Effect: Allow
                Action: dynamodb:DeleteItem
                Resource: !GetAtt RunsTable.Arn
                Condition: {ForAllValues:StringEquals: {dynamodb:LeadingKeys: [memories, retractions]}}
              - Effect: Allow
                Action: dynamodb:Query
                Resource:
                  - !Sub ${RunsTable.Arn}/index/by_time
                  - !Sub ${RunsTable.Arn}/index/by_agent
                  - !Sub ${RunsTable.Arn}/index/by_entity
                  - !Sub ${RunsTable.Arn}/index/by_state
                  - !Sub ${RunsTable.Arn}/index/by_agent_state
                  - !Sub ${RunsTable.Arn}/index/by_entity_state
                  - !Sub ${RunsTable.Arn}/index/by_desk
              - Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:DeleteItem, dynamodb:Query]
                Resource: !GetAtt LimitsTable.Arn
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:Query]
                Resource: !GetAtt EventsTable.Arn
              # The doctor's checks run in the functions whose permissions they test. Brief also reads sources for the API.
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: [!GetAtt BriefFunction.Arn, !GetAtt RoundFunction.Arn, !GetAtt DeliverFunction.Arn]
              # It verifies Slack's requests, and can read no token or key of a destination or source.
              - Effect: Allow
                Action: ssm:GetParameter
                Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/roundsman/${AWS::StackName}/SLACK_SIGNING_SECRET*
              - !If
                - HasClientSecret
                - Effect: Allow
                  Action: ssm:GetParameter
                  Resource: !Sub arn:${AWS::Partition}:ssm:${AWS::Region}:${AWS::AccountId}:parameter/roundsman/${AWS::StackName}/${OidcSecretName}
                - !Ref AWS::NoValue
              - !If
                - HasKey
                - Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition: {StringEquals: {kms:ViaService: !Sub "ssm.${AWS::Region}.amazonaws.com"}}
                - !Ref AWS::NoValue

  StateMachineRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: states.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource:
                  - !GetAtt BriefFunction.Arn
                  - !GetAtt RoundFunction.Arn
                  - !GetAtt FinalCallFunction.Arn
                  - !GetAtt FailFunction.Arn
                  - !GetAtt DeliverFunction.Arn

  ScheduleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: scheduler.amazonaws.com}
            Action: sts:AssumeRole
            Condition: {StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}}
      PermissionsBoundary: !If [HasBoundary, !Ref PermissionsBoundaryArn, !Ref AWS::NoValue]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: lambda:InvokeFunction
                Resource: !GetAtt TickFunction.Arn

  # Amazon Managed Service for Prometheus. Only a workspace that the catalog lists is asked.
  QueryPrometheusPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: query-prometheus
      Roles: [!Ref BriefRole, !Ref RoundRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [aps:GetSeries, aps:ListRules, aps:QueryMetrics]
            Resource: !Sub arn:${AWS::Partition}:aps:*:${AWS::AccountId}:workspace/*

  # Attached from this side to avoid a circular reference: the state machine depends on Deliver's role.
  StartRunsPolicy:
    Type: AWS::IAM::Policy
    Properties:
      PolicyName: start-runs
      Roles: [!Ref DispatchRole, !Ref TickRole, !Ref BriefRole, !Ref DeliverRole, !Ref ApiRole]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: states:StartExecution
            Resource: !Ref StateMachine

Outputs:
  ConsoleUrl:
    Description: The console and the API
    Value: !Sub https://${Api}.execute-api.${AWS::Region}.${AWS::URLSuffix}
  AlarmsTopicArn:
    Description: An alarm may notify this topic, though the rule already brings every alarm of the Region
    Value: !Ref AlarmsTopic
  DispatchFunctionArn:
    Description: An alarm may have this function as its action
    Value: !GetAtt DispatchFunction.Arn
  FindingsTopicArn:
    Description: Findings and health alarms
    Value: !Ref FindingsTopic
  DeadLetterQueueUrl:
    Value: !Ref DeadLetterQueue
  ApiFunctionName:
    Value: !Ref ApiFunction
  AlarmRuleName:
    Value: !Ref DispatchFunctionAlarmRule
  ScheduleName:
    Value: !Ref TickFunctionEveryMinute
  StateMachineArn:
    Value: !Ref StateMachine
  BriefRoleArn:
    Value: !GetAtt BriefRole.Arn
  RoundRoleArn:
    Value: !GetAtt RoundRole.Arn
  EventBusArn:
    Condition: HasOtherAccounts
    Description: For infra/other-account.yaml
    Value: !GetAtt EventBus.Arn
  ReaderRoleArns:
    Condition: HasOtherAccounts
    Description: For infra/other-account.yaml
    Value: !Sub ${BriefRole.Arn},${RoundRole.Arn},${ApiRole.Arn}
  TagReaderRoleArns:
    Condition: HasOtherAccounts
    Description: For infra/other-account.yaml
    Value: !Sub ${DispatchRole.Arn},${ApiRole.Arn}
  UserPoolId:
    Condition: HasPool
    Value: !Ref UserPool
