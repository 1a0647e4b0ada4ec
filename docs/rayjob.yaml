# A study on Kubernetes: kubectl apply -f docs/rayjob.yaml
# It needs KubeRay 1.6 or later, an image with Boundlab installed, and a volume claim named boundlab.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: boundlab-e1
spec:
  entrypoint: python -m study.grid e1 --data-dir /boundlab/data --out /boundlab/runs
  backoffLimit: 3  # each new try resumes
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}  # Ray does not start without a token, and this has KubeRay make one
    headGroupSpec:
      rayStartParams: {num-cpus: "0"}  # the head only drives
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_REGISTRY/boundlab:latest
              env: [{name: RAY_USAGE_STATS_ENABLED, value: "0"}]
              resources:
                limits: {cpu: "2", memory: 8Gi}
              volumeMounts: [{name: boundlab, mountPath: /boundlab}]
          volumes:
            - name: boundlab
              persistentVolumeClaim: {claimName: boundlab}
    workerGroupSpecs:
      - groupName: gpus
        replicas: 4
        minReplicas: 4
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
