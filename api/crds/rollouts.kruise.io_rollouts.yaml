---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: rollouts.rollouts.kruise.io
spec:
  group: rollouts.kruise.io
  names:
    kind: Rollout
    listKind: RolloutList
    plural: rollouts
    singular: rollout
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - description: Whether a release is under way
      jsonPath: .status.phase
      name: STATUS
      type: string
    - description: The step being run, from 1
      jsonPath: .status.canaryStatus.currentStepIndex
      name: CANARY_STEP
      type: integer
    - description: How far that step has come
      jsonPath: .status.canaryStatus.currentStepState
      name: CANARY_STATE
      type: string
    - description: What is awaited
      jsonPath: .status.message
      name: MESSAGE
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Rollout releases each change of a workload's pod template in
          steps.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec names the workload and says how its changes are released.
            properties:
              disabled:
                default: false
                description: Disabled leaves the workload alone. Set during a release,
                  it lifts the hold.
                type: boolean
              objectRef:
                description: ObjectRef holds the reference to the workload.
                properties:
                  workloadRef:
                    description: WorkloadRef is the workload, in the Rollout's namespace.
                      It may be created later.
                    properties:
                      apiVersion:
                        description: APIVersion is the object's group and version,
                          such as apps/v1.
                        type: string
                      kind:
                        description: Kind is the object's kind, such as Deployment.
                        type: string
                      name:
                        description: Name is the object's name.
                        type: string
                    required:
                    - apiVersion
                    - kind
                    - name
                    type: object
                type: object
                x-kubernetes-validations:
                - fieldPath: .workloadRef
                  message: name the workload by apiVersion, kind and name
                  reason: FieldValueRequired
                  rule: has(self.workloadRef)
              rolloutID:
                description: RolloutID names the release when the workload has no
                  rollout-id label. Prefer that label.
                type: string
              strategy:
                description: Strategy holds the steps.
                properties:
                  canary:
                    description: Canary has the steps. The annotation rollouts.kruise.io/rolling-style
                      picks the style.
                    properties:
                      disableGenerateCanaryService:
                        description: DisableGenerateCanaryService routes without a
                          second Service for the new pods.
                        type: boolean
                      failureThreshold:
                        anyOf:
                        - type: integer
                        - type: string
                        description: 'FailureThreshold is how many new pods may be
                          unready when a step ends: a number, or a percentage of them.
                          The default is 0.'
                        x-kubernetes-int-or-string: true
                      patchPodTemplateMetadata:
                        description: PatchPodTemplateMetadata is added to the pods
                          of the extra Deployment.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels to add.
                            type: object
                        type: object
                      steps:
                        description: Steps run in order. After the last one the remaining
                          pods are updated.
                        items:
                          description: Step brings a number of pods to the new revision,
                            routes requests to them, and pauses.
                          properties:
                            matches:
                              description: Matches sends the requests that fit any
                                entry to the new pods.
                              items:
                                description: RequestMatch fits a request that meets
                                  all of its conditions.
                                properties:
                                  headers:
                                    description: Headers are conditions on headers.
                                    items:
                                      description: HeaderMatch is a condition on one
                                        header.
                                      properties:
                                        name:
                                          description: Name is the header's name,
                                            in any case.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                          type: string
                                        type:
                                          default: Exact
                                          description: Type is how the value is compared.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Value is the header's value.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    type: array
                                type: object
                              maxItems: 16
                              type: array
                            pause:
                              description: Pause is the wait once the step's pods
                                and routes are ready. Left out, the step waits for
                                approval.
                              properties:
                                duration:
                                  description: Duration is the wait in seconds; 0
                                    goes on at once. Left out, the step waits for
                                    approval.
                                  format: int32
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: use a number of seconds from 0, or leave
                                      it out to wait for approval
                                    rule: self >= 0
                              type: object
                            replicas:
                              anyOf:
                              - type: integer
                              - type: string
                              description: 'Replicas is how many pods run the new
                                revision by the end of this step: a number, or a percentage.'
                              x-kubernetes-int-or-string: true
                            requestHeaderModifier:
                              description: RequestHeaderModifier changes the headers
                                of requests on their way to the new pods.
                              properties:
                                add:
                                  description: Add appends to these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                remove:
                                  description: Remove drops the headers of these names.
                                  items:
                                    type: string
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: set
                                set:
                                  description: Set replaces these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                            weight:
                              description: Weight is the percentage of requests for
                                the new pods. Without replicas, it is the percentage
                                of pods too.
                              format: int32
                              maximum: 100
                              minimum: 0
                              type: integer
                          type: object
                          x-kubernetes-validations:
                          - message: set weight or replicas
                            rule: has(self.replicas) || has(self.weight)
                        maxItems: 50
                        type: array
                      trafficRoutings:
                        description: TrafficRoutings names the Service whose requests
                          are split, and the routers that split them.
                        items:
                          description: TrafficRoutingRef names a Service and the routers
                            in front of it.
                          properties:
                            customNetworkRefs:
                              description: CustomNetworkRefs splits requests with
                                other resources, such as Istio's.
                              items:
                                description: ObjectRef names an object in the same
                                  namespace.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the object's group
                                      and version, such as apps/v1.
                                    type: string
                                  kind:
                                    description: Kind is the object's kind, such as
                                      Deployment.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                              maxItems: 32
                              type: array
                            gateway:
                              description: Gateway splits requests with a Gateway
                                API route.
                              properties:
                                httpRouteName:
                                  description: HTTPRouteName is the HTTPRoute that
                                    points at the Service.
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .httpRouteName
                                message: name the HTTPRoute that points at the Service
                                reason: FieldValueRequired
                                rule: has(self.httpRouteName)
                            gracePeriodSeconds:
                              default: 3
                              description: GracePeriodSeconds is the time that a router
                                gets to act on a change.
                              format: int32
                              minimum: 0
                              type: integer
                            ingress:
                              description: Ingress splits requests with an Ingress.
                              properties:
                                classType:
                                  description: ClassType is the controller that serves
                                    the Ingress. Left out, it is nginx.
                                  type: string
                                name:
                                  description: Name is the Ingress that points at
                                    the Service.
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            service:
                              description: Service is the Service that selects the
                                workload's pods.
                              minLength: 1
                              type: string
                          required:
                          - service
                          type: object
                          x-kubernetes-validations:
                          - message: 'name a router: set ingress, gateway or customNetworkRefs'
                            rule: has(self.ingress) || has(self.gateway) || has(self.customNetworkRefs)
                        maxItems: 1
                        type: array
                    type: object
                  paused:
                    description: Paused keeps the release at its step. Pods already
                      asked for still arrive, and a rollback still runs.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - fieldPath: .canary
                  message: list the steps under canary
                  reason: FieldValueRequired
                  rule: has(self.canary)
            required:
            - objectRef
            - strategy
            type: object
          status:
            description: Status tells how far the release has come. It is also where
              approvals and jumps are written.
            properties:
              analysis:
                description: Analysis is the evidence on the current release, or on
                  the last one, if a ReleasePolicy applies. Do not write it.
                properties:
                  checks:
                    description: Checks has the evidence of each check.
                    items:
                      description: CheckStatus is the evidence of one check.
                      properties:
                        comparison:
                          description: Comparison has the sums of a compare check.
                          properties:
                            canary:
                              description: Canary has the new version's counts over
                                the release.
                              properties:
                                bad:
                                  description: Bad counts the bad ones.
                                  type: string
                                requests:
                                  description: Requests counts all of them.
                                  type: string
                              type: object
                            cleared:
                              description: Cleared is set once the check has passed
                                in any step, or a person has overruled it.
                              type: boolean
                            cursor:
                              description: Cursor is the end of the last window that
                                was counted.
                              format: date-time
                              type: string
                            dispersion:
                              description: Dispersion is the factor by which the sums
                                were last divided.
                              type: string
                            notWorse:
                              description: NotWorse tests, over the step, whether
                                it is not.
                              properties:
                                evidence:
                                  description: 'Evidence is the e-value: how many
                                    times likelier the counts are if the hypothesis
                                    is true.'
                                  type: string
                                needed:
                                  description: Needed is the evidence that decides.
                                  type: string
                                shown:
                                  description: Shown is set once the evidence has
                                    reached that.
                                  type: boolean
                                sums:
                                  description: Sums has a log-likelihood ratio for
                                    each alternative.
                                  items:
                                    description: Decimal is a number kept as text,
                                      so that no client rounds it.
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            stable:
                              description: Stable has the stable version's.
                              properties:
                                bad:
                                  description: Bad counts the bad ones.
                                  type: string
                                requests:
                                  description: Requests counts all of them.
                                  type: string
                              type: object
                            stablePods:
                              description: StablePods has the counts of up to 20 stable
                                pods, to estimate the dispersion.
                              items:
                                description: PodCounts are the requests of one pod.
                                properties:
                                  bad:
                                    description: Bad counts the bad ones.
                                    type: string
                                  name:
                                    description: Name is the pod's.
                                    type: string
                                  requests:
                                    description: Requests counts all of them.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            worse:
                              description: Worse tests, over the release, whether
                                the new version is worse.
                              properties:
                                evidence:
                                  description: 'Evidence is the e-value: how many
                                    times likelier the counts are if the hypothesis
                                    is true.'
                                  type: string
                                needed:
                                  description: Needed is the evidence that decides.
                                  type: string
                                shown:
                                  description: Shown is set once the evidence has
                                    reached that.
                                  type: boolean
                                sums:
                                  description: Sums has a log-likelihood ratio for
                                    each alternative.
                                  items:
                                    description: Decimal is a number kept as text,
                                      so that no client rounds it.
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                          type: object
                        detail:
                          description: Detail says what the step's last measurement
                            found.
                          type: string
                        digest:
                          description: Digest identifies what is measured. When it
                            changes, the evidence starts anew.
                          type: string
                        errors:
                          description: Errors counts the latest measurements that
                            ended in an error, in a row.
                          format: int32
                          type: integer
                        failures:
                          description: Failures counts the release's measurements
                            that were out of range.
                          format: int32
                          type: integer
                        measured:
                          description: Measured counts the measurements of the release.
                          format: int32
                          type: integer
                        measurements:
                          description: Measurements are the last 30, oldest first.
                          items:
                            description: Measurement is one point of a check's series.
                            properties:
                              stable:
                                description: Stable is the stable version's share
                                  of bad requests.
                                type: string
                              step:
                                description: Step is the step that it was taken for.
                                format: int32
                                type: integer
                              time:
                                description: Time is when it was taken.
                                format: date-time
                                type: string
                              value:
                                description: Value is the number, or the new version's
                                  share of bad requests.
                                type: string
                              verdict:
                                description: Verdict is Passed, Failed, NoData or
                                  Error; or Pending, for a comparison that is not
                                  yet decided.
                                type: string
                            required:
                            - step
                            - time
                            - verdict
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: Name is the check's.
                          type: string
                        passes:
                          description: Passes counts the step's latest measurements
                            that passed in a row.
                          format: int32
                          type: integer
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        queries:
                          description: 'Queries are the last ones asked, cut to 1,000
                            bytes each. A comparison has four: total and bad for the
                            new version, then for the stable one.'
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        reason:
                          description: Reason explains the verdict, with the values.
                          type: string
                        reportOnly:
                          description: ReportOnly is set if the verdict decides nothing.
                          type: boolean
                        since:
                          description: Since is when that began.
                          format: date-time
                          pattern: \.[0-9]{6}[Z+-]
                          type: string
                        step:
                          description: Step is the step that data is being gathered
                            for.
                          format: int32
                          type: integer
                        verdict:
                          description: Verdict is Pending, Passed, Failed, NoData,
                            Error, Inconclusive or Skipped.
                          type: string
                        warning:
                          description: Warning says why the measurements may mislead.
                          type: string
                      required:
                      - name
                      - policy
                      - verdict
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  clock:
                    description: Clock measures the step against the policies' deadlines.
                    properties:
                      runningSince:
                        description: RunningSince is set while the clock runs.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      spentMillis:
                        description: SpentMillis is the time counted before the clock
                          last stopped.
                        format: int64
                        type: integer
                    type: object
                  entered:
                    description: Entered is when that step began.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  failure:
                    description: Failure says why the release was rolled back, or
                      is paused.
                    properties:
                      action:
                        description: Action is what was done.
                        enum:
                        - Rollback
                        - Pause
                        type: string
                      message:
                        description: Message has the details.
                        type: string
                      policy:
                        description: Policy is the name of the ReleasePolicy.
                        type: string
                      reason:
                        description: Reason is CheckFailed, HookFailed, PodsUnhealthy
                          or RollbackRequested; or, with no blame on the new version,
                          Inconclusive or DeadlineExceeded.
                        type: string
                      time:
                        description: Time is when.
                        format: date-time
                        type: string
                    required:
                    - action
                    - message
                    - policy
                    - reason
                    - time
                    type: object
                  hooks:
                    description: Hooks has the last answer of each hook that can hold
                      or fail a release.
                    items:
                      description: HookStatus is the last answer of a hook.
                      properties:
                        digest:
                          description: Digest identifies the call. When it changes,
                            the answer is forgotten.
                          type: string
                        failures:
                          description: Failures counts the refusals of a pre-rollout
                            or rollout hook.
                          format: int32
                          type: integer
                        name:
                          description: Name is the hook's.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        reason:
                          description: Reason has the status, or the error.
                          type: string
                        step:
                          description: Step is the step that the answer is for, if
                            the hook is asked in each.
                          format: int32
                          type: integer
                        time:
                          description: Time is when the answer last changed, or a
                            refusal was counted.
                          format: date-time
                          type: string
                        verdict:
                          description: Verdict is Passed for a status up to 202, Failed
                            for any other, Error for no answer, and Pending before
                            a call.
                          type: string
                      required:
                      - name
                      - policy
                      - verdict
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  outbox:
                    description: Outbox has the notifications and hook calls that
                      are still to be sent, oldest first.
                    items:
                      description: Delivery is a message that is still to be sent.
                      properties:
                        attempts:
                          description: Attempts counts the tries that have failed.
                          format: int32
                          type: integer
                        message:
                          description: Message is the event's.
                          type: string
                        nextTry:
                          description: NextTry is when to try again.
                          format: date-time
                          type: string
                        phase:
                          description: Phase is the release's, in Flagger's words.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        reason:
                          description: Reason is the event's.
                          type: string
                        revision:
                          description: Revision is that of the release.
                          type: string
                        serial:
                          description: Serial numbers the deliveries of a Rollout.
                          format: int64
                          type: integer
                        time:
                          description: Time is when it happened.
                          format: date-time
                          type: string
                        to:
                          description: To is hook/NAME, or TYPE/SECRET for a notification.
                          type: string
                        warning:
                          description: Warning is set if the event is one.
                          type: boolean
                      required:
                      - policy
                      - serial
                      - time
                      - to
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  outcome:
                    description: Outcome is Succeeded or Failed once the release is
                      over.
                    type: string
                  overruled:
                    description: Overruled is set when a person has let this step
                      go on, whatever the evidence.
                    type: boolean
                  place:
                    description: Place is where in the step the release was last judged.
                    type: string
                  queued:
                    description: Queued counts the deliveries ever put in the outbox.
                    format: int64
                    type: integer
                  release:
                    description: Release is the id of the release.
                    type: string
                  revision:
                    description: Revision is the one being judged.
                    type: string
                  sickPods:
                    description: SickPods has what each policy has found wrong with
                      the new pods.
                    items:
                      description: PodFinding is what is wrong with the new pods.
                      properties:
                        message:
                          description: Message names a pod and its fault.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                      required:
                      - message
                      - policy
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  started:
                    description: Started is when the gathering of this evidence began.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  step:
                    description: Step is the step being judged, from 1.
                    format: int32
                    type: integer
                type: object
              blueGreenStatus:
                description: BlueGreenStatus is the progress of a Rollout with the
                  blueGreen strategy.
                properties:
                  currentStepIndex:
                    description: CurrentStepIndex is the step being run, from 1.
                    format: int32
                    type: integer
                  currentStepState:
                    description: CurrentStepState is how far the step has come. Write
                      StepReady over StepPaused to approve it.
                    type: string
                  finalisingStep:
                    description: 'FinalisingStep is the stage of clean-up: empty before
                      it, END after it.'
                    type: string
                  lastUpdateTime:
                    description: LastUpdateTime is when the step last changed its
                      state.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the step waits for.
                    type: string
                  nextStepIndex:
                    description: NextStepIndex is the step that follows, or -1 on
                      the last. Write another step's index to jump there.
                    format: int32
                    type: integer
                  observedRolloutID:
                    description: 'ObservedRolloutID names the release: the workload''s
                      rollout-id label, or else the revision.'
                    type: string
                  observedWorkloadGeneration:
                    description: ObservedWorkloadGeneration is the workload's generation
                      that this status describes.
                    format: int64
                    type: integer
                  podTemplateHash:
                    description: PodTemplateHash is the revision label of the new
                      pods.
                    type: string
                  rolloutHash:
                    description: RolloutHash identifies the steps, leaving out pauses
                      and failureThreshold.
                    type: string
                  stableRevision:
                    description: StableRevision is the revision label of the old pods.
                    type: string
                  updatedReadyReplicas:
                    description: UpdatedReadyReplicas counts the new pods that are
                      ready.
                    format: int32
                    type: integer
                  updatedReplicas:
                    description: UpdatedReplicas counts the new pods.
                    format: int32
                    type: integer
                  updatedRevision:
                    description: UpdatedRevision identifies the template being released.
                    type: string
                required:
                - currentStepState
                - finalisingStep
                - nextStepIndex
                - podTemplateHash
                - updatedReadyReplicas
                - updatedReplicas
                - updatedRevision
                type: object
              canaryStatus:
                description: CanaryStatus is the progress of a Rollout with the canary
                  strategy.
                properties:
                  canaryReadyReplicas:
                    description: CanaryReadyReplicas counts the new pods that are
                      ready.
                    format: int32
                    type: integer
                  canaryReplicas:
                    description: CanaryReplicas counts the new pods.
                    format: int32
                    type: integer
                  canaryRevision:
                    description: CanaryRevision identifies the template being released.
                    type: string
                  currentStepIndex:
                    description: CurrentStepIndex is the step being run, from 1.
                    format: int32
                    type: integer
                  currentStepState:
                    description: CurrentStepState is how far the step has come. Write
                      StepReady over StepPaused to approve it.
                    type: string
                  finalisingStep:
                    description: 'FinalisingStep is the stage of clean-up: empty before
                      it, END after it.'
                    type: string
                  lastUpdateTime:
                    description: LastUpdateTime is when the step last changed its
                      state.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the step waits for.
                    type: string
                  nextStepIndex:
                    description: NextStepIndex is the step that follows, or -1 on
                      the last. Write another step's index to jump there.
                    format: int32
                    type: integer
                  observedRolloutID:
                    description: 'ObservedRolloutID names the release: the workload''s
                      rollout-id label, or else the revision.'
                    type: string
                  observedWorkloadGeneration:
                    description: ObservedWorkloadGeneration is the workload's generation
                      that this status describes.
                    format: int64
                    type: integer
                  podTemplateHash:
                    description: PodTemplateHash is the revision label of the new
                      pods.
                    type: string
                  rolloutHash:
                    description: RolloutHash identifies the steps, leaving out pauses
                      and failureThreshold.
                    type: string
                  stableRevision:
                    description: StableRevision is the revision label of the old pods.
                    type: string
                required:
                - canaryReadyReplicas
                - canaryReplicas
                - canaryRevision
                - currentStepState
                - finalisingStep
                - nextStepIndex
                - podTemplateHash
                type: object
              conditions:
                description: Conditions are Progressing, Succeeded, Terminating, Reconciling
                  and Stalled.
                items:
                  description: Condition is one fact about a Rollout.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: LastUpdateTime is when the status, reason or message
                        last changed.
                      format: date-time
                      type: string
                    message:
                      description: Message is the cause, for people.
                      type: string
                    reason:
                      description: Reason is the cause, in one word.
                      type: string
                    status:
                      description: Status is True or False.
                      type: string
                    type:
                      description: Type names the fact.
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              currentStepIndex:
                description: CurrentStepIndex repeats the field of canaryStatus or
                  blueGreenStatus.
                format: int32
                type: integer
              currentStepState:
                description: CurrentStepState repeats the field of canaryStatus or
                  blueGreenStatus.
                type: string
              decisions:
                description: 'Decisions are what people asked of the current release,
                  or of the last one: at most the latest 20.'
                items:
                  description: Decision is one act of a person in a release.
                  properties:
                    action:
                      description: Action is Approve, Jump, Abort, Retry, Overrule
                        or Skip.
                      type: string
                    step:
                      description: Step is where the release stood, from 1.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it took effect.
                      format: date-time
                      type: string
                    user:
                      description: User is who asked, as the API server knew them.
                        It is empty if no manager was running then.
                      type: string
                  required:
                  - action
                  - step
                  - time
                  type: object
                type: array
              message:
                description: Message says which step is running and what it waits
                  for.
                type: string
              neverReady:
                description: NeverReady is set while no pod of a newly created workload
                  has been ready yet. Do not write it.
                properties:
                  brokenAfter:
                    description: |-
                      BrokenAfter is when its first revision counts as broken, so that a change is released without steps.
                      It is unset until the workload has replicas.
                    format: date-time
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the Rollout's generation that this
                  status describes.
                format: int64
                type: integer
              phase:
                description: Phase is Initial (no workload), Healthy (no release),
                  Progressing, Disabling, Disabled or Terminating.
                type: string
              release:
                description: Release is the controller's own record of the release.
                  Do not write it.
                properties:
                  asked:
                    description: Asked counts the new pods that this step asks for.
                    format: int32
                    type: integer
                  backward:
                    description: Backward is set when the steps are those of a rollback.
                    type: boolean
                  cause:
                    description: Cause says why the release was aborted or left.
                    type: string
                  history:
                    description: History names the RolloutHistory of the release.
                    type: string
                  id:
                    description: ID identifies the hold on the workload.
                    type: string
                  outcome:
                    description: 'Outcome is how the release ended: Succeeded, RolledBack
                      or Left.'
                    type: string
                  phase:
                    description: Phase is Stepping, Finishing, Reverting, Aborting,
                      Aborted or Leaving, and empty once the release has ended.
                    type: string
                  plan:
                    description: Plan is the hash of the steps that Step and Reached
                      refer to.
                    type: string
                  progress:
                    description: Progress is set while pods or routes are awaited.
                    properties:
                      distance:
                        description: Distance counts the pod changes that were still
                          to come.
                        format: int32
                        type: integer
                      replicas:
                        description: Replicas is the workload's size at that time.
                        format: int32
                        type: integer
                      time:
                        description: Time is when that was. The progress deadline
                          counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                    required:
                    - distance
                    - replicas
                    - time
                    type: object
                  reached:
                    description: Reached is the step whose count of pods is in force,
                      or 0 before any is.
                    format: int32
                    type: integer
                  revision:
                    description: Revision identifies the template being released.
                    type: string
                  since:
                    description: Since is when the phase or stage began. A timed pause
                      counts from here.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  stage:
                    description: Stage is how far the step has come.
                    type: string
                  step:
                    description: Step is the step being run, from 1.
                    format: int32
                    type: integer
                  traffic:
                    description: Traffic is set while the release has a hand on a
                      Service or a route.
                    properties:
                      batch:
                        description: Batch identifies the pods that are being drained.
                        type: string
                      canary:
                        additionalProperties:
                          type: string
                        description: Canary has the labels that tell the pods behind
                          the canary Service, while there is one.
                        type: object
                      changed:
                        description: Changed is when the routes last had to change.
                          It is cleared once the routers have had their time.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      doomed:
                        description: Doomed identifies them, and those that are being
                          deleted.
                        type: string
                      drained:
                        description: Drained is when they were first seen out of the
                          endpoints. The grace period counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      ended:
                        description: Ended is when one of these last may have ended.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      labelled:
                        description: Labelled is since when the labels of the pods
                          that stay have been in step with a selector.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      pinned:
                        description: Pinned is set while the stable Service is meant
                          for the stable pods only.
                        type: boolean
                      refusal:
                        description: Refusal is what the router said.
                        type: string
                      refused:
                        description: Refused identifies a share that was taken back
                          for that, with the routes that it was laid over.
                        type: string
                      rejected:
                        description: Rejected is since when a router has rejected
                          the share.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      routed:
                        description: Routed is when that change was first seen in
                          place. The grace period counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      share:
                        description: Share is what the routes send to them. Without
                          it, the routes are the user's own.
                        properties:
                          matches:
                            description: Matches are the conditions, of which a request
                              meets any.
                            items:
                              description: RequestMatch fits a request that meets
                                all of its parts.
                              properties:
                                headers:
                                  description: Headers are conditions on headers.
                                  items:
                                    description: HeaderMatch is a condition on one
                                      header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      type:
                                        default: Exact
                                        description: Type is how the value is compared.
                                        enum:
                                        - Exact
                                        - RegularExpression
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                path:
                                  description: Path is a condition on the URL's path.
                                  properties:
                                    type:
                                      default: PathPrefix
                                      description: Type is how the path is compared.
                                      enum:
                                      - Exact
                                      - PathPrefix
                                      - RegularExpression
                                      type: string
                                    value:
                                      default: /
                                      description: Value is the path, prefix or expression.
                                      maxLength: 1024
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - fieldPath: .value
                                    message: start the path with /
                                    rule: self.type == 'RegularExpression' || self.value.startsWith('/')
                                queryParams:
                                  description: QueryParams are conditions on query
                                    parameters.
                                  items:
                                    description: QueryParamMatch is a condition on
                                      one query parameter.
                                    properties:
                                      name:
                                        description: Name is the parameter's name;
                                          case matters.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      type:
                                        default: Exact
                                        description: Type is how the value is compared.
                                        enum:
                                        - Exact
                                        - RegularExpression
                                        type: string
                                      value:
                                        description: Value is the parameter's value.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                            maxItems: 16
                            type: array
                          requestHeaderModifier:
                            description: RequestHeaderModifier changes their headers.
                            properties:
                              add:
                                description: Add appends to these headers.
                                items:
                                  description: Header is an HTTP header.
                                  properties:
                                    name:
                                      description: Name is the header's name, in any
                                        case.
                                      maxLength: 256
                                      minLength: 1
                                      pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                                x-kubernetes-list-map-keys:
                                - name
                                x-kubernetes-list-type: map
                              remove:
                                description: Remove drops the headers of these names.
                                items:
                                  type: string
                                maxItems: 16
                                type: array
                                x-kubernetes-list-type: set
                              set:
                                description: Set replaces these headers.
                                items:
                                  description: Header is an HTTP header.
                                  properties:
                                    name:
                                      description: Name is the header's name, in any
                                        case.
                                      maxLength: 256
                                      minLength: 1
                                      pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                                x-kubernetes-list-map-keys:
                                - name
                                x-kubernetes-list-type: map
                            type: object
                          weight:
                            description: Weight is their percentage.
                            format: int32
                            type: integer
                        type: object
                      warm:
                        description: Warm is since when those pods have had ready
                          endpoints.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                    type: object
                required:
                - id
                - revision
                - since
                - step
                type: object
              requestedBy:
                description: RequestedBy is the user who wrote an approval or a jump
                  that has not been acted on yet. Admission writes it.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - description: Whether a release is under way
      jsonPath: .status.phase
      name: STATUS
      type: string
    - description: The step being run, from 1
      jsonPath: .status.currentStepIndex
      name: CANARY_STEP
      type: integer
    - description: How far that step has come
      jsonPath: .status.currentStepState
      name: CANARY_STATE
      type: string
    - description: What is awaited
      jsonPath: .status.message
      name: MESSAGE
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: Rollout releases each change of a workload's pod template in
          steps.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec names the workload and says how its changes are released.
            properties:
              disabled:
                default: false
                description: |-
                  Disabled leaves the workload alone. Set during a release, it lifts the hold,
                  and the workload rolls on to its current template.
                type: boolean
              strategy:
                description: Strategy holds the style and the steps.
                properties:
                  blueGreen:
                    description: BlueGreen adds new pods beside all the old ones,
                      which go only after the last step.
                    properties:
                      disableGenerateCanaryService:
                        description: DisableGenerateCanaryService routes without a
                          second Service for the new pods.
                        type: boolean
                      failureThreshold:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          FailureThreshold is how many new pods may be unready when a step ends: a number,
                          or a percentage of the new pods, rounded up. The default is 0. One new pod must always be ready.
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: use a number of pods from 0, without quotes, or
                            a whole percentage from 0% to 100%
                          rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                            : self == ''100%'' || (self.endsWith(''%'') && size(self)
                            <= 3 && !self.startsWith(''-''))'
                      steps:
                        description: Steps run in order. After the last one the remaining
                          pods are updated, so it need not be 100%.
                        items:
                          description: Step brings a number of pods to the new revision,
                            routes requests to them, and pauses.
                          properties:
                            matches:
                              description: Matches sends the requests that fit any
                                entry to the new pods.
                              items:
                                description: RequestMatch fits a request that meets
                                  all of its parts.
                                properties:
                                  headers:
                                    description: Headers are conditions on headers.
                                    items:
                                      description: HeaderMatch is a condition on one
                                        header.
                                      properties:
                                        name:
                                          description: Name is the header's name,
                                            in any case.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                          type: string
                                        type:
                                          default: Exact
                                          description: Type is how the value is compared.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Value is the header's value.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                  path:
                                    description: Path is a condition on the URL's
                                      path.
                                    properties:
                                      type:
                                        default: PathPrefix
                                        description: Type is how the path is compared.
                                        enum:
                                        - Exact
                                        - PathPrefix
                                        - RegularExpression
                                        type: string
                                      value:
                                        default: /
                                        description: Value is the path, prefix or
                                          expression.
                                        maxLength: 1024
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .value
                                      message: start the path with /
                                      rule: self.type == 'RegularExpression' || self.value.startsWith('/')
                                  queryParams:
                                    description: QueryParams are conditions on query
                                      parameters.
                                    items:
                                      description: QueryParamMatch is a condition
                                        on one query parameter.
                                      properties:
                                        name:
                                          description: Name is the parameter's name;
                                            case matters.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                          type: string
                                        type:
                                          default: Exact
                                          description: Type is how the value is compared.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Value is the parameter's value.
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                type: object
                              maxItems: 16
                              type: array
                            pause:
                              description: Pause is the wait once the step's pods
                                and routes are ready. Left out, the step waits for
                                approval.
                              properties:
                                duration:
                                  description: Duration is the wait in seconds; 0
                                    goes on at once. Left out, the step waits for
                                    approval.
                                  format: int32
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: use a number of seconds from 0, or leave
                                      it out to wait for approval
                                    rule: self >= 0
                              type: object
                            replicas:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                Replicas is how many pods run the new revision by the end of this step:
                                a number, or a percentage of the workload's replicas, rounded up.
                              pattern: ^(100|[1-9][0-9]?)%$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: use a number of pods from 1, without quotes,
                                  or a whole percentage from 1% to 100%
                                rule: 'type(self) in [int] ? self > 0 && self <= 2147483647
                                  : self == ''100%'' || (self.endsWith(''%'') && size(self)
                                  <= 3 && !self.startsWith(''0'') && !self.startsWith(''-''))'
                            requestHeaderModifier:
                              description: RequestHeaderModifier changes the headers
                                of requests on their way to the new pods.
                              properties:
                                add:
                                  description: Add appends to these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                remove:
                                  description: Remove drops the headers of these names.
                                  items:
                                    type: string
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: set
                                set:
                                  description: Set replaces these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                            traffic:
                              description: Traffic is the share of requests for the
                                new pods, such as 20%.
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: use a whole percentage up to 100%, such as
                                  20%
                                rule: self.matches('^(100|[1-9]?[0-9])%$')
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .replicas
                            message: say how many pods run the new revision at this
                              step, such as 2 or 20%
                            reason: FieldValueRequired
                            rule: has(self.replicas)
                        maxItems: 50
                        type: array
                      trafficRoutingRef:
                        description: TrafficRoutingRef names a TrafficRouting that
                          several Rollouts share.
                        type: string
                      trafficRoutings:
                        description: TrafficRoutings names the Service whose requests
                          are split, and the routers that split them.
                        items:
                          description: TrafficRoutingRef names a Service and the routers
                            in front of it.
                          properties:
                            customNetworkRefs:
                              description: CustomNetworkRefs splits requests with
                                other resources, such as Istio's.
                              items:
                                description: ObjectRef names an object in the same
                                  namespace.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the object's group
                                      and version, such as apps/v1.
                                    type: string
                                  kind:
                                    description: Kind is the object's kind, such as
                                      Deployment.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                              maxItems: 32
                              type: array
                            gateway:
                              description: Gateway splits requests with a Gateway
                                API route.
                              properties:
                                httpRouteName:
                                  description: HTTPRouteName is the HTTPRoute that
                                    points at the Service.
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .httpRouteName
                                message: name the HTTPRoute that points at the Service
                                reason: FieldValueRequired
                                rule: has(self.httpRouteName)
                            gracePeriodSeconds:
                              default: 3
                              description: GracePeriodSeconds is the time that a router
                                gets to act on a change.
                              format: int32
                              minimum: 0
                              type: integer
                            ingress:
                              description: Ingress splits requests with an Ingress.
                              properties:
                                classType:
                                  description: ClassType is the controller that serves
                                    the Ingress. Left out, it is nginx.
                                  type: string
                                name:
                                  description: Name is the Ingress that points at
                                    the Service.
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            service:
                              description: Service is the Service that selects the
                                workload's pods.
                              minLength: 1
                              type: string
                          required:
                          - service
                          type: object
                          x-kubernetes-validations:
                          - message: 'name a router: set ingress, gateway or customNetworkRefs'
                            rule: has(self.ingress) || has(self.gateway) || has(self.customNetworkRefs)
                        maxItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .steps
                      message: 'list at least one step, such as {replicas: 20%}'
                      reason: FieldValueRequired
                      rule: has(self.steps) && size(self.steps) > 0
                  canary:
                    description: Canary moves the workload to the new revision a few
                      pods at a time.
                    properties:
                      disableGenerateCanaryService:
                        description: DisableGenerateCanaryService routes without a
                          second Service for the new pods.
                        type: boolean
                      enableExtraWorkloadForCanary:
                        description: EnableExtraWorkloadForCanary runs a Deployment's
                          new pods in a second Deployment, and keeps all the old ones.
                        type: boolean
                      failureThreshold:
                        anyOf:
                        - type: integer
                        - type: string
                        description: |-
                          FailureThreshold is how many new pods may be unready when a step ends: a number,
                          or a percentage of the new pods, rounded up. The default is 0. One new pod must always be ready.
                        pattern: ^(100|[1-9]?[0-9])%$
                        x-kubernetes-int-or-string: true
                        x-kubernetes-validations:
                        - message: use a number of pods from 0, without quotes, or
                            a whole percentage from 0% to 100%
                          rule: 'type(self) in [int] ? self >= 0 && self <= 2147483647
                            : self == ''100%'' || (self.endsWith(''%'') && size(self)
                            <= 3 && !self.startsWith(''-''))'
                      patchPodTemplateMetadata:
                        description: PatchPodTemplateMetadata is added to the pods
                          of the extra Deployment.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: Annotations to add.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: Labels to add.
                            type: object
                        type: object
                      steps:
                        description: Steps run in order. After the last one the remaining
                          pods are updated, so it need not be 100%.
                        items:
                          description: Step brings a number of pods to the new revision,
                            routes requests to them, and pauses.
                          properties:
                            matches:
                              description: Matches sends the requests that fit any
                                entry to the new pods.
                              items:
                                description: RequestMatch fits a request that meets
                                  all of its parts.
                                properties:
                                  headers:
                                    description: Headers are conditions on headers.
                                    items:
                                      description: HeaderMatch is a condition on one
                                        header.
                                      properties:
                                        name:
                                          description: Name is the header's name,
                                            in any case.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                          type: string
                                        type:
                                          default: Exact
                                          description: Type is how the value is compared.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Value is the header's value.
                                          maxLength: 4096
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                  path:
                                    description: Path is a condition on the URL's
                                      path.
                                    properties:
                                      type:
                                        default: PathPrefix
                                        description: Type is how the path is compared.
                                        enum:
                                        - Exact
                                        - PathPrefix
                                        - RegularExpression
                                        type: string
                                      value:
                                        default: /
                                        description: Value is the path, prefix or
                                          expression.
                                        maxLength: 1024
                                        type: string
                                    type: object
                                    x-kubernetes-validations:
                                    - fieldPath: .value
                                      message: start the path with /
                                      rule: self.type == 'RegularExpression' || self.value.startsWith('/')
                                  queryParams:
                                    description: QueryParams are conditions on query
                                      parameters.
                                    items:
                                      description: QueryParamMatch is a condition
                                        on one query parameter.
                                      properties:
                                        name:
                                          description: Name is the parameter's name;
                                            case matters.
                                          maxLength: 256
                                          minLength: 1
                                          pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                          type: string
                                        type:
                                          default: Exact
                                          description: Type is how the value is compared.
                                          enum:
                                          - Exact
                                          - RegularExpression
                                          type: string
                                        value:
                                          description: Value is the parameter's value.
                                          maxLength: 1024
                                          minLength: 1
                                          type: string
                                      required:
                                      - name
                                      - value
                                      type: object
                                    maxItems: 16
                                    type: array
                                    x-kubernetes-list-map-keys:
                                    - name
                                    x-kubernetes-list-type: map
                                type: object
                              maxItems: 16
                              type: array
                            pause:
                              description: Pause is the wait once the step's pods
                                and routes are ready. Left out, the step waits for
                                approval.
                              properties:
                                duration:
                                  description: Duration is the wait in seconds; 0
                                    goes on at once. Left out, the step waits for
                                    approval.
                                  format: int32
                                  type: integer
                                  x-kubernetes-validations:
                                  - message: use a number of seconds from 0, or leave
                                      it out to wait for approval
                                    rule: self >= 0
                              type: object
                            replicas:
                              anyOf:
                              - type: integer
                              - type: string
                              description: |-
                                Replicas is how many pods run the new revision by the end of this step:
                                a number, or a percentage of the workload's replicas, rounded up.
                              pattern: ^(100|[1-9][0-9]?)%$
                              x-kubernetes-int-or-string: true
                              x-kubernetes-validations:
                              - message: use a number of pods from 1, without quotes,
                                  or a whole percentage from 1% to 100%
                                rule: 'type(self) in [int] ? self > 0 && self <= 2147483647
                                  : self == ''100%'' || (self.endsWith(''%'') && size(self)
                                  <= 3 && !self.startsWith(''0'') && !self.startsWith(''-''))'
                            requestHeaderModifier:
                              description: RequestHeaderModifier changes the headers
                                of requests on their way to the new pods.
                              properties:
                                add:
                                  description: Add appends to these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                remove:
                                  description: Remove drops the headers of these names.
                                  items:
                                    type: string
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-type: set
                                set:
                                  description: Set replaces these headers.
                                  items:
                                    description: Header is an HTTP header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                            traffic:
                              description: Traffic is the share of requests for the
                                new pods, such as 20%.
                              maxLength: 16
                              type: string
                              x-kubernetes-validations:
                              - message: use a whole percentage up to 100%, such as
                                  20%
                                rule: self.matches('^(100|[1-9]?[0-9])%$')
                          type: object
                          x-kubernetes-validations:
                          - fieldPath: .replicas
                            message: say how many pods run the new revision at this
                              step, such as 2 or 20%
                            reason: FieldValueRequired
                            rule: has(self.replicas)
                        maxItems: 50
                        type: array
                      trafficRoutingRef:
                        description: TrafficRoutingRef names a TrafficRouting that
                          several Rollouts share.
                        type: string
                      trafficRoutings:
                        description: TrafficRoutings names the Service whose requests
                          are split, and the routers that split them.
                        items:
                          description: TrafficRoutingRef names a Service and the routers
                            in front of it.
                          properties:
                            customNetworkRefs:
                              description: CustomNetworkRefs splits requests with
                                other resources, such as Istio's.
                              items:
                                description: ObjectRef names an object in the same
                                  namespace.
                                properties:
                                  apiVersion:
                                    description: APIVersion is the object's group
                                      and version, such as apps/v1.
                                    type: string
                                  kind:
                                    description: Kind is the object's kind, such as
                                      Deployment.
                                    type: string
                                  name:
                                    description: Name is the object's name.
                                    type: string
                                required:
                                - apiVersion
                                - kind
                                - name
                                type: object
                              maxItems: 32
                              type: array
                            gateway:
                              description: Gateway splits requests with a Gateway
                                API route.
                              properties:
                                httpRouteName:
                                  description: HTTPRouteName is the HTTPRoute that
                                    points at the Service.
                                  type: string
                              type: object
                              x-kubernetes-validations:
                              - fieldPath: .httpRouteName
                                message: name the HTTPRoute that points at the Service
                                reason: FieldValueRequired
                                rule: has(self.httpRouteName)
                            gracePeriodSeconds:
                              default: 3
                              description: GracePeriodSeconds is the time that a router
                                gets to act on a change.
                              format: int32
                              minimum: 0
                              type: integer
                            ingress:
                              description: Ingress splits requests with an Ingress.
                              properties:
                                classType:
                                  description: ClassType is the controller that serves
                                    the Ingress. Left out, it is nginx.
                                  type: string
                                name:
                                  description: Name is the Ingress that points at
                                    the Service.
                                  minLength: 1
                                  type: string
                              required:
                              - name
                              type: object
                            service:
                              description: Service is the Service that selects the
                                workload's pods.
                              minLength: 1
                              type: string
                          required:
                          - service
                          type: object
                          x-kubernetes-validations:
                          - message: 'name a router: set ingress, gateway or customNetworkRefs'
                            rule: has(self.ingress) || has(self.gateway) || has(self.customNetworkRefs)
                        maxItems: 1
                        type: array
                    type: object
                    x-kubernetes-validations:
                    - fieldPath: .steps
                      message: 'list at least one step, such as {replicas: 20%}'
                      reason: FieldValueRequired
                      rule: has(self.steps) && size(self.steps) > 0
                  paused:
                    description: Paused keeps the release at its step. Pods already
                      asked for still arrive, and a rollback still runs.
                    type: boolean
                type: object
                x-kubernetes-validations:
                - message: set exactly one of canary and blueGreen
                  rule: has(self.canary) != has(self.blueGreen)
              workloadRef:
                description: WorkloadRef is the workload, in the Rollout's namespace.
                  It may be created later.
                properties:
                  apiVersion:
                    description: APIVersion is the object's group and version, such
                      as apps/v1.
                    type: string
                  kind:
                    description: Kind is the object's kind, such as Deployment.
                    type: string
                  name:
                    description: Name is the object's name.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
            required:
            - strategy
            - workloadRef
            type: object
          status:
            description: Status tells how far the release has come. It is also where
              approvals and jumps are written.
            properties:
              analysis:
                description: Analysis is the evidence on the current release, or on
                  the last one, if a ReleasePolicy applies. Do not write it.
                properties:
                  checks:
                    description: Checks has the evidence of each check.
                    items:
                      description: CheckStatus is the evidence of one check.
                      properties:
                        comparison:
                          description: Comparison has the sums of a compare check.
                          properties:
                            canary:
                              description: Canary has the new version's counts over
                                the release.
                              properties:
                                bad:
                                  description: Bad counts the bad ones.
                                  type: string
                                requests:
                                  description: Requests counts all of them.
                                  type: string
                              type: object
                            cleared:
                              description: Cleared is set once the check has passed
                                in any step, or a person has overruled it.
                              type: boolean
                            cursor:
                              description: Cursor is the end of the last window that
                                was counted.
                              format: date-time
                              type: string
                            dispersion:
                              description: Dispersion is the factor by which the sums
                                were last divided.
                              type: string
                            notWorse:
                              description: NotWorse tests, over the step, whether
                                it is not.
                              properties:
                                evidence:
                                  description: 'Evidence is the e-value: how many
                                    times likelier the counts are if the hypothesis
                                    is true.'
                                  type: string
                                needed:
                                  description: Needed is the evidence that decides.
                                  type: string
                                shown:
                                  description: Shown is set once the evidence has
                                    reached that.
                                  type: boolean
                                sums:
                                  description: Sums has a log-likelihood ratio for
                                    each alternative.
                                  items:
                                    description: Decimal is a number kept as text,
                                      so that no client rounds it.
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                            stable:
                              description: Stable has the stable version's.
                              properties:
                                bad:
                                  description: Bad counts the bad ones.
                                  type: string
                                requests:
                                  description: Requests counts all of them.
                                  type: string
                              type: object
                            stablePods:
                              description: StablePods has the counts of up to 20 stable
                                pods, to estimate the dispersion.
                              items:
                                description: PodCounts are the requests of one pod.
                                properties:
                                  bad:
                                    description: Bad counts the bad ones.
                                    type: string
                                  name:
                                    description: Name is the pod's.
                                    type: string
                                  requests:
                                    description: Requests counts all of them.
                                    type: string
                                required:
                                - name
                                type: object
                              type: array
                              x-kubernetes-list-type: atomic
                            worse:
                              description: Worse tests, over the release, whether
                                the new version is worse.
                              properties:
                                evidence:
                                  description: 'Evidence is the e-value: how many
                                    times likelier the counts are if the hypothesis
                                    is true.'
                                  type: string
                                needed:
                                  description: Needed is the evidence that decides.
                                  type: string
                                shown:
                                  description: Shown is set once the evidence has
                                    reached that.
                                  type: boolean
                                sums:
                                  description: Sums has a log-likelihood ratio for
                                    each alternative.
                                  items:
                                    description: Decimal is a number kept as text,
                                      so that no client rounds it.
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              type: object
                          type: object
                        detail:
                          description: Detail says what the step's last measurement
                            found.
                          type: string
                        digest:
                          description: Digest identifies what is measured. When it
                            changes, the evidence starts anew.
                          type: string
                        errors:
                          description: Errors counts the latest measurements that
                            ended in an error, in a row.
                          format: int32
                          type: integer
                        failures:
                          description: Failures counts the release's measurements
                            that were out of range.
                          format: int32
                          type: integer
                        measured:
                          description: Measured counts the measurements of the release.
                          format: int32
                          type: integer
                        measurements:
                          description: Measurements are the last 30, oldest first.
                          items:
                            description: Measurement is one point of a check's series.
                            properties:
                              stable:
                                description: Stable is the stable version's share
                                  of bad requests.
                                type: string
                              step:
                                description: Step is the step that it was taken for.
                                format: int32
                                type: integer
                              time:
                                description: Time is when it was taken.
                                format: date-time
                                type: string
                              value:
                                description: Value is the number, or the new version's
                                  share of bad requests.
                                type: string
                              verdict:
                                description: Verdict is Passed, Failed, NoData or
                                  Error; or Pending, for a comparison that is not
                                  yet decided.
                                type: string
                            required:
                            - step
                            - time
                            - verdict
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        name:
                          description: Name is the check's.
                          type: string
                        passes:
                          description: Passes counts the step's latest measurements
                            that passed in a row.
                          format: int32
                          type: integer
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        queries:
                          description: 'Queries are the last ones asked, cut to 1,000
                            bytes each. A comparison has four: total and bad for the
                            new version, then for the stable one.'
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                        reason:
                          description: Reason explains the verdict, with the values.
                          type: string
                        reportOnly:
                          description: ReportOnly is set if the verdict decides nothing.
                          type: boolean
                        since:
                          description: Since is when that began.
                          format: date-time
                          pattern: \.[0-9]{6}[Z+-]
                          type: string
                        step:
                          description: Step is the step that data is being gathered
                            for.
                          format: int32
                          type: integer
                        verdict:
                          description: Verdict is Pending, Passed, Failed, NoData,
                            Error, Inconclusive or Skipped.
                          type: string
                        warning:
                          description: Warning says why the measurements may mislead.
                          type: string
                      required:
                      - name
                      - policy
                      - verdict
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  clock:
                    description: Clock measures the step against the policies' deadlines.
                    properties:
                      runningSince:
                        description: RunningSince is set while the clock runs.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      spentMillis:
                        description: SpentMillis is the time counted before the clock
                          last stopped.
                        format: int64
                        type: integer
                    type: object
                  entered:
                    description: Entered is when that step began.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  failure:
                    description: Failure says why the release was rolled back, or
                      is paused.
                    properties:
                      action:
                        description: Action is what was done.
                        enum:
                        - Rollback
                        - Pause
                        type: string
                      message:
                        description: Message has the details.
                        type: string
                      policy:
                        description: Policy is the name of the ReleasePolicy.
                        type: string
                      reason:
                        description: Reason is CheckFailed, HookFailed, PodsUnhealthy
                          or RollbackRequested; or, with no blame on the new version,
                          Inconclusive or DeadlineExceeded.
                        type: string
                      time:
                        description: Time is when.
                        format: date-time
                        type: string
                    required:
                    - action
                    - message
                    - policy
                    - reason
                    - time
                    type: object
                  hooks:
                    description: Hooks has the last answer of each hook that can hold
                      or fail a release.
                    items:
                      description: HookStatus is the last answer of a hook.
                      properties:
                        digest:
                          description: Digest identifies the call. When it changes,
                            the answer is forgotten.
                          type: string
                        failures:
                          description: Failures counts the refusals of a pre-rollout
                            or rollout hook.
                          format: int32
                          type: integer
                        name:
                          description: Name is the hook's.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        reason:
                          description: Reason has the status, or the error.
                          type: string
                        step:
                          description: Step is the step that the answer is for, if
                            the hook is asked in each.
                          format: int32
                          type: integer
                        time:
                          description: Time is when the answer last changed, or a
                            refusal was counted.
                          format: date-time
                          type: string
                        verdict:
                          description: Verdict is Passed for a status up to 202, Failed
                            for any other, Error for no answer, and Pending before
                            a call.
                          type: string
                      required:
                      - name
                      - policy
                      - verdict
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  outbox:
                    description: Outbox has the notifications and hook calls that
                      are still to be sent, oldest first.
                    items:
                      description: Delivery is a message that is still to be sent.
                      properties:
                        attempts:
                          description: Attempts counts the tries that have failed.
                          format: int32
                          type: integer
                        message:
                          description: Message is the event's.
                          type: string
                        nextTry:
                          description: NextTry is when to try again.
                          format: date-time
                          type: string
                        phase:
                          description: Phase is the release's, in Flagger's words.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                        reason:
                          description: Reason is the event's.
                          type: string
                        revision:
                          description: Revision is that of the release.
                          type: string
                        serial:
                          description: Serial numbers the deliveries of a Rollout.
                          format: int64
                          type: integer
                        time:
                          description: Time is when it happened.
                          format: date-time
                          type: string
                        to:
                          description: To is hook/NAME, or TYPE/SECRET for a notification.
                          type: string
                        warning:
                          description: Warning is set if the event is one.
                          type: boolean
                      required:
                      - policy
                      - serial
                      - time
                      - to
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  outcome:
                    description: Outcome is Succeeded or Failed once the release is
                      over.
                    type: string
                  overruled:
                    description: Overruled is set when a person has let this step
                      go on, whatever the evidence.
                    type: boolean
                  place:
                    description: Place is where in the step the release was last judged.
                    type: string
                  queued:
                    description: Queued counts the deliveries ever put in the outbox.
                    format: int64
                    type: integer
                  release:
                    description: Release is the id of the release.
                    type: string
                  revision:
                    description: Revision is the one being judged.
                    type: string
                  sickPods:
                    description: SickPods has what each policy has found wrong with
                      the new pods.
                    items:
                      description: PodFinding is what is wrong with the new pods.
                      properties:
                        message:
                          description: Message names a pod and its fault.
                          type: string
                        policy:
                          description: Policy is the name of the ReleasePolicy.
                          type: string
                      required:
                      - message
                      - policy
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  started:
                    description: Started is when the gathering of this evidence began.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  step:
                    description: Step is the step being judged, from 1.
                    format: int32
                    type: integer
                type: object
              blueGreenStatus:
                description: BlueGreenStatus is the progress of a Rollout with the
                  blueGreen strategy.
                properties:
                  currentStepIndex:
                    description: CurrentStepIndex is the step being run, from 1.
                    format: int32
                    type: integer
                  currentStepState:
                    description: CurrentStepState is how far the step has come. Write
                      StepReady over StepPaused to approve it.
                    type: string
                  finalisingStep:
                    description: 'FinalisingStep is the stage of clean-up: empty before
                      it, END after it.'
                    type: string
                  lastUpdateTime:
                    description: LastUpdateTime is when the step last changed its
                      state.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the step waits for.
                    type: string
                  nextStepIndex:
                    description: NextStepIndex is the step that follows, or -1 on
                      the last. Write another step's index to jump there.
                    format: int32
                    type: integer
                  observedRolloutID:
                    description: 'ObservedRolloutID names the release: the workload''s
                      rollout-id label, or else the revision.'
                    type: string
                  observedWorkloadGeneration:
                    description: ObservedWorkloadGeneration is the workload's generation
                      that this status describes.
                    format: int64
                    type: integer
                  podTemplateHash:
                    description: PodTemplateHash is the revision label of the new
                      pods.
                    type: string
                  rolloutHash:
                    description: RolloutHash identifies the steps, leaving out pauses
                      and failureThreshold.
                    type: string
                  stableRevision:
                    description: StableRevision is the revision label of the old pods.
                    type: string
                  updatedReadyReplicas:
                    description: UpdatedReadyReplicas counts the new pods that are
                      ready.
                    format: int32
                    type: integer
                  updatedReplicas:
                    description: UpdatedReplicas counts the new pods.
                    format: int32
                    type: integer
                  updatedRevision:
                    description: UpdatedRevision identifies the template being released.
                    type: string
                required:
                - currentStepState
                - finalisingStep
                - nextStepIndex
                - podTemplateHash
                - updatedReadyReplicas
                - updatedReplicas
                - updatedRevision
                type: object
              canaryStatus:
                description: CanaryStatus is the progress of a Rollout with the canary
                  strategy.
                properties:
                  canaryReadyReplicas:
                    description: CanaryReadyReplicas counts the new pods that are
                      ready.
                    format: int32
                    type: integer
                  canaryReplicas:
                    description: CanaryReplicas counts the new pods.
                    format: int32
                    type: integer
                  canaryRevision:
                    description: CanaryRevision identifies the template being released.
                    type: string
                  currentStepIndex:
                    description: CurrentStepIndex is the step being run, from 1.
                    format: int32
                    type: integer
                  currentStepState:
                    description: CurrentStepState is how far the step has come. Write
                      StepReady over StepPaused to approve it.
                    type: string
                  finalisingStep:
                    description: 'FinalisingStep is the stage of clean-up: empty before
                      it, END after it.'
                    type: string
                  lastUpdateTime:
                    description: LastUpdateTime is when the step last changed its
                      state.
                    format: date-time
                    type: string
                  message:
                    description: Message says what the step waits for.
                    type: string
                  nextStepIndex:
                    description: NextStepIndex is the step that follows, or -1 on
                      the last. Write another step's index to jump there.
                    format: int32
                    type: integer
                  observedRolloutID:
                    description: 'ObservedRolloutID names the release: the workload''s
                      rollout-id label, or else the revision.'
                    type: string
                  observedWorkloadGeneration:
                    description: ObservedWorkloadGeneration is the workload's generation
                      that this status describes.
                    format: int64
                    type: integer
                  podTemplateHash:
                    description: PodTemplateHash is the revision label of the new
                      pods.
                    type: string
                  rolloutHash:
                    description: RolloutHash identifies the steps, leaving out pauses
                      and failureThreshold.
                    type: string
                  stableRevision:
                    description: StableRevision is the revision label of the old pods.
                    type: string
                required:
                - canaryReadyReplicas
                - canaryReplicas
                - canaryRevision
                - currentStepState
                - finalisingStep
                - nextStepIndex
                - podTemplateHash
                type: object
              conditions:
                description: Conditions are Progressing, Succeeded, Terminating, Reconciling
                  and Stalled.
                items:
                  description: Condition is one fact about a Rollout.
                  properties:
                    lastTransitionTime:
                      description: LastTransitionTime is when the status last changed.
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: LastUpdateTime is when the status, reason or message
                        last changed.
                      format: date-time
                      type: string
                    message:
                      description: Message is the cause, for people.
                      type: string
                    reason:
                      description: Reason is the cause, in one word.
                      type: string
                    status:
                      description: Status is True or False.
                      type: string
                    type:
                      description: Type names the fact.
                      type: string
                  required:
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              currentStepIndex:
                description: CurrentStepIndex repeats the field of canaryStatus or
                  blueGreenStatus.
                format: int32
                type: integer
              currentStepState:
                description: CurrentStepState repeats the field of canaryStatus or
                  blueGreenStatus.
                type: string
              decisions:
                description: 'Decisions are what people asked of the current release,
                  or of the last one: at most the latest 20.'
                items:
                  description: Decision is one act of a person in a release.
                  properties:
                    action:
                      description: Action is Approve, Jump, Abort, Retry, Overrule
                        or Skip.
                      type: string
                    step:
                      description: Step is where the release stood, from 1.
                      format: int32
                      type: integer
                    time:
                      description: Time is when it took effect.
                      format: date-time
                      type: string
                    user:
                      description: User is who asked, as the API server knew them.
                        It is empty if no manager was running then.
                      type: string
                  required:
                  - action
                  - step
                  - time
                  type: object
                type: array
              message:
                description: Message says which step is running and what it waits
                  for.
                type: string
              neverReady:
                description: NeverReady is set while no pod of a newly created workload
                  has been ready yet. Do not write it.
                properties:
                  brokenAfter:
                    description: |-
                      BrokenAfter is when its first revision counts as broken, so that a change is released without steps.
                      It is unset until the workload has replicas.
                    format: date-time
                    type: string
                type: object
              observedGeneration:
                description: ObservedGeneration is the Rollout's generation that this
                  status describes.
                format: int64
                type: integer
              phase:
                description: Phase is Initial (no workload), Healthy (no release),
                  Progressing, Disabling, Disabled or Terminating.
                type: string
              release:
                description: Release is the controller's own record of the release.
                  Do not write it.
                properties:
                  asked:
                    description: Asked counts the new pods that this step asks for.
                    format: int32
                    type: integer
                  backward:
                    description: Backward is set when the steps are those of a rollback.
                    type: boolean
                  cause:
                    description: Cause says why the release was aborted or left.
                    type: string
                  history:
                    description: History names the RolloutHistory of the release.
                    type: string
                  id:
                    description: ID identifies the hold on the workload.
                    type: string
                  outcome:
                    description: 'Outcome is how the release ended: Succeeded, RolledBack
                      or Left.'
                    type: string
                  phase:
                    description: Phase is Stepping, Finishing, Reverting, Aborting,
                      Aborted or Leaving, and empty once the release has ended.
                    type: string
                  plan:
                    description: Plan is the hash of the steps that Step and Reached
                      refer to.
                    type: string
                  progress:
                    description: Progress is set while pods or routes are awaited.
                    properties:
                      distance:
                        description: Distance counts the pod changes that were still
                          to come.
                        format: int32
                        type: integer
                      replicas:
                        description: Replicas is the workload's size at that time.
                        format: int32
                        type: integer
                      time:
                        description: Time is when that was. The progress deadline
                          counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                    required:
                    - distance
                    - replicas
                    - time
                    type: object
                  reached:
                    description: Reached is the step whose count of pods is in force,
                      or 0 before any is.
                    format: int32
                    type: integer
                  revision:
                    description: Revision identifies the template being released.
                    type: string
                  since:
                    description: Since is when the phase or stage began. A timed pause
                      counts from here.
                    format: date-time
                    pattern: \.[0-9]{6}[Z+-]
                    type: string
                  stage:
                    description: Stage is how far the step has come.
                    type: string
                  step:
                    description: Step is the step being run, from 1.
                    format: int32
                    type: integer
                  traffic:
                    description: Traffic is set while the release has a hand on a
                      Service or a route.
                    properties:
                      batch:
                        description: Batch identifies the pods that are being drained.
                        type: string
                      canary:
                        additionalProperties:
                          type: string
                        description: Canary has the labels that tell the pods behind
                          the canary Service, while there is one.
                        type: object
                      changed:
                        description: Changed is when the routes last had to change.
                          It is cleared once the routers have had their time.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      doomed:
                        description: Doomed identifies them, and those that are being
                          deleted.
                        type: string
                      drained:
                        description: Drained is when they were first seen out of the
                          endpoints. The grace period counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      ended:
                        description: Ended is when one of these last may have ended.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      labelled:
                        description: Labelled is since when the labels of the pods
                          that stay have been in step with a selector.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      pinned:
                        description: Pinned is set while the stable Service is meant
                          for the stable pods only.
                        type: boolean
                      refusal:
                        description: Refusal is what the router said.
                        type: string
                      refused:
                        description: Refused identifies a share that was taken back
                          for that, with the routes that it was laid over.
                        type: string
                      rejected:
                        description: Rejected is since when a router has rejected
                          the share.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      routed:
                        description: Routed is when that change was first seen in
                          place. The grace period counts from here.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                      share:
                        description: Share is what the routes send to them. Without
                          it, the routes are the user's own.
                        properties:
                          matches:
                            description: Matches are the conditions, of which a request
                              meets any.
                            items:
                              description: RequestMatch fits a request that meets
                                all of its parts.
                              properties:
                                headers:
                                  description: Headers are conditions on headers.
                                  items:
                                    description: HeaderMatch is a condition on one
                                      header.
                                    properties:
                                      name:
                                        description: Name is the header's name, in
                                          any case.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      type:
                                        default: Exact
                                        description: Type is how the value is compared.
                                        enum:
                                        - Exact
                                        - RegularExpression
                                        type: string
                                      value:
                                        description: Value is the header's value.
                                        maxLength: 4096
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                                path:
                                  description: Path is a condition on the URL's path.
                                  properties:
                                    type:
                                      default: PathPrefix
                                      description: Type is how the path is compared.
                                      enum:
                                      - Exact
                                      - PathPrefix
                                      - RegularExpression
                                      type: string
                                    value:
                                      default: /
                                      description: Value is the path, prefix or expression.
                                      maxLength: 1024
                                      type: string
                                  type: object
                                  x-kubernetes-validations:
                                  - fieldPath: .value
                                    message: start the path with /
                                    rule: self.type == 'RegularExpression' || self.value.startsWith('/')
                                queryParams:
                                  description: QueryParams are conditions on query
                                    parameters.
                                  items:
                                    description: QueryParamMatch is a condition on
                                      one query parameter.
                                    properties:
                                      name:
                                        description: Name is the parameter's name;
                                          case matters.
                                        maxLength: 256
                                        minLength: 1
                                        pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                        type: string
                                      type:
                                        default: Exact
                                        description: Type is how the value is compared.
                                        enum:
                                        - Exact
                                        - RegularExpression
                                        type: string
                                      value:
                                        description: Value is the parameter's value.
                                        maxLength: 1024
                                        minLength: 1
                                        type: string
                                    required:
                                    - name
                                    - value
                                    type: object
                                  maxItems: 16
                                  type: array
                                  x-kubernetes-list-map-keys:
                                  - name
                                  x-kubernetes-list-type: map
                              type: object
                            maxItems: 16
                            type: array
                          requestHeaderModifier:
                            description: RequestHeaderModifier changes their headers.
                            properties:
                              add:
                                description: Add appends to these headers.
                                items:
                                  description: Header is an HTTP header.
                                  properties:
                                    name:
                                      description: Name is the header's name, in any
                                        case.
                                      maxLength: 256
                                      minLength: 1
                                      pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                                x-kubernetes-list-map-keys:
                                - name
                                x-kubernetes-list-type: map
                              remove:
                                description: Remove drops the headers of these names.
                                items:
                                  type: string
                                maxItems: 16
                                type: array
                                x-kubernetes-list-type: set
                              set:
                                description: Set replaces these headers.
                                items:
                                  description: Header is an HTTP header.
                                  properties:
                                    name:
                                      description: Name is the header's name, in any
                                        case.
                                      maxLength: 256
                                      minLength: 1
                                      pattern: ^[A-Za-z0-9!#$%&'*+\-.^_\x60|~]+$
                                      type: string
                                    value:
                                      description: Value is the header's value.
                                      maxLength: 4096
                                      minLength: 1
                                      type: string
                                  required:
                                  - name
                                  - value
                                  type: object
                                maxItems: 16
                                type: array
                                x-kubernetes-list-map-keys:
                                - name
                                x-kubernetes-list-type: map
                            type: object
                          weight:
                            description: Weight is their percentage.
                            format: int32
                            type: integer
                        type: object
                      warm:
                        description: Warm is since when those pods have had ready
                          endpoints.
                        format: date-time
                        pattern: \.[0-9]{6}[Z+-]
                        type: string
                    type: object
                required:
                - id
                - revision
                - since
                - step
                type: object
              requestedBy:
                description: RequestedBy is the user who wrote an approval or a jump
                  that has not been acted on yet. Admission writes it.
                type: string
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - fieldPath: .spec.workloadRef
          message: 'cannot change during a release: finish it or roll it back first'
          reason: FieldValueForbidden
          rule: 'oldSelf.?status.?phase.orValue(''Initial'') in [''Progressing'',
            ''Terminating''] ? self.spec.workloadRef == oldSelf.spec.workloadRef :
            true'
        - fieldPath: .spec.strategy
          message: 'the style cannot change during a release: finish it or roll it
            back first'
          reason: FieldValueForbidden
          rule: 'oldSelf.?status.?phase.orValue(''Initial'') in [''Progressing'',
            ''Terminating''] ? has(self.spec.strategy.canary) == has(oldSelf.spec.strategy.canary)
            && self.spec.strategy.?canary.?enableExtraWorkloadForCanary.orValue(false)
            == oldSelf.spec.strategy.?canary.?enableExtraWorkloadForCanary.orValue(false)
            : true'
        - fieldPath: .spec.strategy
          message: 'the number of steps cannot change during a release: edit the steps
            that are there, or finish the release first'
          reason: FieldValueForbidden
          rule: 'oldSelf.?status.?phase.orValue(''Initial'') in [''Progressing'',
            ''Terminating''] ? size(self.spec.strategy.?canary.?steps.orValue([]))
            + size(self.spec.strategy.?blueGreen.?steps.orValue([])) == size(oldSelf.spec.strategy.?canary.?steps.orValue([]))
            + size(oldSelf.spec.strategy.?blueGreen.?steps.orValue([])) : true'
    selectableFields:
    - jsonPath: .spec.workloadRef.name
    served: true
    storage: true
    subresources:
      status: {}
